/* Signs and verifies with blst, which takes hashing to both curves, inversions, square roots and pairings. */
#include "corpus.h"

#include <blst.h>

static const byte *const input = (const byte *)text;

static int work(void)
{
    blst_scalar secret;
    blst_p1 key, first;
    blst_p2 hash, signature;
    blst_p1_affine affine_key;
    blst_p2_affine affine_signature;
    byte out[96 + 48 + 48];

    blst_keygen(&secret, input, 32, NULL, 0);
    blst_sk_to_pk_in_g1(&key, &secret);
    blst_hash_to_g2(&hash, input, 100, input, 10, NULL, 0);
    blst_sign_pk_in_g1(&signature, &hash, &secret);
    blst_hash_to_g1(&first, input, 1000, input, 10, NULL, 0);
    blst_p2_compress(out, &signature);
    blst_p1_compress(out + 96, &key);
    blst_p1_compress(out + 144, &first);
    absorb(out, sizeof out);
    return blst_p2_uncompress(&affine_signature, out) == BLST_SUCCESS &&
           blst_p1_uncompress(&affine_key, out + 96) == BLST_SUCCESS &&
           blst_core_verify_pk_in_g1(&affine_key, &affine_signature, true, input, 100, input, 10, NULL, 0) == BLST_SUCCESS &&
           blst_core_verify_pk_in_g1(&affine_key, &affine_signature, true, input, 99, input, 10, NULL, 0) == BLST_VERIFY_FAIL;
}

static void prepare(void)
{
    write_text();
    work();
    print_digest();
}
