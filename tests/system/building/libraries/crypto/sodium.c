/* Puts fixed inputs through libsodium's ciphers, hashes and curves. */
#include "corpus.h"

#include <sodium.h>

static const unsigned char *const input = (const unsigned char *)text;
static unsigned char out[8192], back[8192], public_key[32], secret_key[64];

static int work(void)
{
    const unsigned char *key = input + 5000, *nonce = input + 6000;
    unsigned long long length;
    int wrong = 0;

    for (size_t size = 1; size < 5000; size = size * 3 + 1) {
        wrong |= crypto_secretbox_easy(out, input, size, nonce, key);
        wrong |= crypto_secretbox_open_easy(back, out, size + crypto_secretbox_MACBYTES, nonce, key) || memcmp(back, input, size);
        absorb(out, size + crypto_secretbox_MACBYTES);
        wrong |= crypto_aead_xchacha20poly1305_ietf_encrypt(out, &length, input, size, input, 13, NULL, nonce, key);
        absorb(out, length);
        if (crypto_aead_aes256gcm_is_available()) {
            wrong |= crypto_aead_aes256gcm_encrypt(out, &length, input, size, input, 13, NULL, nonce, key);
            absorb(out, length);
        }
        wrong |= crypto_generichash(out, 64, input, size, key, 32) | crypto_hash_sha256(out + 64, input, size) |
                 crypto_hash_sha512(out + 96, input, size) | crypto_shorthash(out + 160, input, size, key);
        absorb(out, 168);
    }
    wrong |= crypto_sign_seed_keypair(public_key, secret_key, input);
    wrong |= crypto_sign_detached(out, NULL, input, 100, secret_key);
    wrong |= crypto_sign_verify_detached(out, input, 100, public_key) | !crypto_sign_verify_detached(out, input, 99, public_key);
    wrong |= crypto_scalarmult_base(out + 64, key);
    wrong |= crypto_scalarmult(out + 96, input, out + 64);
    wrong |= crypto_pwhash(out + 128, 32, text, 20, nonce, 2, 1 << 16, crypto_pwhash_ALG_ARGON2ID13);
    wrong |= crypto_pwhash_scryptsalsa208sha256_ll(input, 20, nonce, 16, 64, 8, 1, out + 160, 32);
    absorb(out, 192);
    return !wrong;
}

static void prepare(void)
{
    write_text();
    if (sodium_init() < 0)
        exit(1);
    work();
    print_digest();
}
