/* Puts fixed inputs through BoringSSL's ciphers, hashes, curves and big numbers. */
#include "corpus.h"

#include <openssl/aead.h>
#include <openssl/bn.h>
#include <openssl/cipher.h>
#include <openssl/curve25519.h>
#include <openssl/digest.h>
#include <openssl/ec.h>
#include <openssl/hrss.h>
#include <openssl/nid.h>

#define COUNT(array) (sizeof array / sizeof *array)

static const size_t sizes[] = {0, 1, 16, 63, 200, 1350, 4096};
static const uint8_t *const input = (const uint8_t *)text;
static uint8_t out[8192], back[8192];

static int aeads(void)
{
    const EVP_AEAD *all[] = {EVP_aead_aes_128_gcm(), EVP_aead_aes_256_gcm(), EVP_aead_chacha20_poly1305(),
                             EVP_aead_aes_128_gcm_siv(), EVP_aead_aes_256_gcm_siv(), EVP_aead_aes_128_ccm_bluetooth()};
    int right = 1;

    for (size_t i = 0; i < COUNT(all) * COUNT(sizes); i++) {
        const EVP_AEAD *aead = all[i / COUNT(sizes)];
        size_t size = sizes[i % COUNT(sizes)], nonce = EVP_AEAD_nonce_length(aead), sealed, opened;
        EVP_AEAD_CTX *context = EVP_AEAD_CTX_new(aead, input, EVP_AEAD_key_length(aead), 0);
        right &= EVP_AEAD_CTX_seal(context, out, &sealed, sizeof out, input, nonce, input, size, input, 13) &&
                 EVP_AEAD_CTX_open(context, back, &opened, sizeof back, input, nonce, out, sealed, input, 13) &&
                 opened == size && !memcmp(back, input, size);
        absorb(out, sealed);
        EVP_AEAD_CTX_free(context);
    }
    return right;
}

static int ciphers_and_hashes(void)
{
    const EVP_CIPHER *ciphers[] = {EVP_aes_128_cbc(), EVP_aes_256_ctr(), EVP_des_ede3_cbc()};
    const EVP_MD *hashes[] = {EVP_md5(), EVP_sha1(), EVP_sha256(), EVP_sha512(), EVP_blake2b256()};
    int right = 1, written;
    unsigned length;

    for (size_t i = 0; i < COUNT(ciphers) * 2; i++) {
        EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
        right &= EVP_CipherInit_ex(context, ciphers[i / 2], NULL, input, input, i % 2) &&
                 EVP_CipherUpdate(context, out, &written, input, 1360);
        absorb(out, (size_t)written);
        EVP_CIPHER_CTX_free(context);
    }
    for (size_t i = 0; i < COUNT(hashes) * COUNT(sizes); i++) {
        right &= EVP_Digest(input, sizes[i % COUNT(sizes)], out, &length, hashes[i / COUNT(sizes)], NULL);
        absorb(out, length);
    }
    return right;
}

static int public_keys(void)
{
    const int curves[] = {NID_secp224r1, NID_X9_62_prime256v1, NID_secp384r1, NID_secp521r1};
    BN_CTX *context = BN_CTX_new();
    BIGNUM *scalar = BN_bin2bn(input, 27, NULL), *modulus = BN_new(), *power = BN_new();
    uint8_t public_key[32], private_key[64];
    static struct HRSS_public_key hrss_public;
    static struct HRSS_private_key hrss_private;
    int right = 1;

    for (size_t i = 0; i < COUNT(curves); i++) {
        EC_GROUP *group = EC_GROUP_new_by_curve_name(curves[i]);
        EC_POINT *point = EC_POINT_new(group);
        right &= EC_POINT_mul(group, point, scalar, NULL, NULL, context) && EC_POINT_mul(group, point, NULL, point, scalar, context);
        absorb(out, EC_POINT_point2oct(group, point, POINT_CONVERSION_UNCOMPRESSED, out, sizeof out, context));
        EC_POINT_free(point);
        EC_GROUP_free(group);
    }
    for (size_t bytes = 64; bytes <= 256; bytes += 64) {
        right &= BN_bin2bn(input, bytes, modulus) && BN_set_bit(modulus, 0) && BN_set_bit(modulus, 8 * (int)bytes - 1) &&
                 BN_mod_exp_mont_consttime(power, scalar, modulus, modulus, context, NULL);
        absorb(out, BN_bn2bin(power, out));
    }
    ED25519_keypair_from_seed(public_key, private_key, input);
    right &= ED25519_sign(out, input, 100, private_key) && ED25519_verify(input, 100, out, public_key) && X25519(out + 64, input, public_key);
    right &= HRSS_generate_key(&hrss_public, &hrss_private, input) && HRSS_encap(back, out + 96, &hrss_public, input) &&
             HRSS_decap(out + 128, &hrss_private, back, HRSS_CIPHERTEXT_BYTES) && !memcmp(out + 96, out + 128, HRSS_KEY_BYTES);
    absorb(out, 160);
    BN_free(scalar), BN_free(modulus), BN_free(power), BN_CTX_free(context);
    return right;
}

static int work(void)
{
    return aeads() & ciphers_and_hashes() & public_keys();
}

static void prepare(void)
{
    write_text();
    work();
    print_digest();
}
