/* Signs, verifies and agrees on keys with libsecp256k1. */
#include "corpus.h"

#include <secp256k1_ecdh.h>
#include <secp256k1_preallocated.h>
#include <secp256k1_schnorrsig.h>

/* The copy in the crate has a prefix on every name. */
#define SECP(name) rustsecp256k1_v0_14_##name

void SECP(default_illegal_callback_fn)(const char *message, void *data) { abort(); }
void SECP(default_error_callback_fn)(const char *message, void *data) { abort(); }

static SECP(context) *context;

static int work(void)
{
    int right = 1;

    for (const unsigned char *secret = (const unsigned char *)text; secret < (const unsigned char *)text + 20; secret++) {
        const unsigned char *message = secret + 100;
        unsigned char out[64 + 64 + 32];
        SECP(pubkey) key;
        SECP(xonly_pubkey) short_key;
        SECP(keypair) pair;
        SECP(ecdsa_signature) signature;

        right &= SECP(ec_pubkey_create)(context, &key, secret) && SECP(ecdsa_sign)(context, &signature, message, secret, NULL, NULL) &&
                 SECP(ecdsa_verify)(context, &signature, message, &key) && !SECP(ecdsa_verify)(context, &signature, secret, &key) &&
                 SECP(ecdsa_signature_serialize_compact)(context, out, &signature);
        right &= SECP(keypair_create)(context, &pair, secret) && SECP(keypair_xonly_pub)(context, &short_key, NULL, &pair) &&
                 SECP(schnorrsig_sign32)(context, out + 64, message, &pair, NULL) &&
                 SECP(schnorrsig_verify)(context, out + 64, message, 32, &short_key);
        right &= SECP(ecdh)(context, out + 128, &key, message, NULL, NULL);
        absorb(out, sizeof out);
    }
    return right;
}

static void prepare(void)
{
    write_text();
    context = SECP(context_preallocated_create)(malloc(SECP(context_preallocated_size)(SECP256K1_CONTEXT_NONE)), SECP256K1_CONTEXT_NONE);
    work();
    print_digest();
}
