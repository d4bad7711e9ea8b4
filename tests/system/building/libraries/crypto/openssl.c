/* Puts fixed inputs through every cipher and hash of OpenSSL's default provider, and its curves and big numbers. */
#include "corpus.h"

#include <openssl/bn.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/obj_mac.h>

#define COUNT(array) (sizeof array / sizeof *array)

static const int sizes[] = {16, 64, 208, 1360, 4096};
static const unsigned char *const input = (const unsigned char *)text;
static unsigned char out[8192];
static int algorithms;

/* Algorithms are listed in no fixed order, so each has a digest of its own, and those are added up. */
static uint64_t sum;

static void try_cipher(EVP_CIPHER *cipher, void *unused)
{
    digest = 1;
    for (size_t i = 0; i < 2 * COUNT(sizes); i++) {
        EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
        int written = 0;
        /* Some modes need more set-up than this, and then fail in every build alike. */
        if (EVP_CipherInit_ex2(context, cipher, input, input + 100, i % 2, NULL) && EVP_CIPHER_CTX_set_padding(context, 0) &&
            EVP_CipherUpdate(context, out, &written, input, sizes[i / 2])) {
            absorb(out, (size_t)written);
            if (i % 2 && EVP_CipherFinal_ex(context, out, &written) &&
                EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, 16, out) > 0)
                absorb(out, 16);
            algorithms += i == 1;
        }
        EVP_CIPHER_CTX_free(context);
    }
    /* This one wraps keys with a random vector. */
    if (!EVP_CIPHER_is_a(cipher, "DES3-WRAP"))
        sum += digest;
}

static void try_hash(EVP_MD *hash, void *unused)
{
    unsigned length;
    digest = 1;
    for (size_t i = 0; i < COUNT(sizes); i++)
        if (EVP_Digest(input, (size_t)sizes[i] - 1, out, &length, hash, NULL)) {
            absorb(out, length);
            algorithms += i == 0;
        }
    sum += digest;
}

static int numbers_and_curves(void)
{
    const int curves[] = {NID_secp224r1, NID_X9_62_prime256v1, NID_secp384r1, NID_secp521r1, NID_secp256k1, NID_sect283k1};
    BN_CTX *context = BN_CTX_new();
    BIGNUM *scalar = BN_bin2bn(input, 28, NULL), *power = BN_new();
    int right = 1;

    for (size_t i = 0; i < COUNT(curves); i++) {
        EC_GROUP *group = EC_GROUP_new_by_curve_name(curves[i]);
        EC_POINT *point = EC_POINT_new(group);
        right &= EC_POINT_mul(group, point, scalar, NULL, NULL, context) && EC_POINT_mul(group, point, NULL, point, scalar, context);
        absorb(out, EC_POINT_point2oct(group, point, POINT_CONVERSION_UNCOMPRESSED, out, sizeof out, context));
    }
    for (int bytes = 64; bytes <= 512; bytes += 64) {
        BIGNUM *modulus = BN_bin2bn(input + 1000, bytes, NULL), *exponent = BN_bin2bn(input + 2000, bytes, NULL);
        right &= BN_set_bit(modulus, 0) && BN_set_bit(modulus, 8 * bytes - 1) && BN_set_bit(exponent, 8 * bytes - 1);
        right &= BN_mod_exp_mont_consttime(power, exponent, exponent, modulus, context, NULL) &&
                 BN_mod_exp_mont_consttime_x2(power, power, exponent, modulus, NULL, scalar, power, exponent, modulus, NULL, context);
        absorb(out, (size_t)BN_bn2bin(power, out));
    }
    return right;
}

static int signs(const char *algorithm, EVP_PKEY *key)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    size_t length = sizeof out;
    return EVP_DigestSignInit_ex(context, NULL, algorithm, NULL, NULL, key, NULL) &&
           EVP_DigestSign(context, out, &length, input, 100) &&
           EVP_DigestVerifyInit_ex(context, NULL, algorithm, NULL, NULL, key, NULL) &&
           EVP_DigestVerify(context, out, length, input, 100) == 1 && EVP_DigestVerify(context, out, length, input, 99) != 1;
}

static int keys(void)
{
    size_t length = 32;
    int right = EVP_PKEY_get_raw_public_key(EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, NULL, input, 32), out, &length);
    absorb(out, 32);
    right &= signs(NULL, EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, input, 32));
    absorb(out, 64);
    return right && signs("SHA256", EVP_PKEY_Q_keygen(NULL, NULL, "RSA", (size_t)2048)) &&
           signs("SHA256", EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256")) && signs(NULL, EVP_PKEY_Q_keygen(NULL, NULL, "ML-DSA-44"));
}

static int right;

static void ciphers_and_hashes(void)
{
    EVP_CIPHER_do_all_provided(NULL, try_cipher, NULL);
    EVP_MD_do_all_provided(NULL, try_hash, NULL);
}

/* The timed job makes no keys, since that takes a random time. */
static int work(void)
{
    ciphers_and_hashes();
    return right && numbers_and_curves();
}

static void prepare(void)
{
    write_text();
    ciphers_and_hashes();
    digest = sum;
    right = algorithms > 100 && numbers_and_curves() && keys();
    print_digest();
}
