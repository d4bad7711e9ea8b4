# shellcheck shell=sh disable=SC2086
# Builds BoringSSL's benchmark as ./benchmark, without its assembly.
set -eu
tree=${BORINGSSL:-$STUDY_DIR}
options='-O2 -DNDEBUG -w'
cmake -S "$tree" -B out -DOPENSSL_NO_ASM=1 -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_C_FLAGS_RELEASE="$options" -DCMAKE_CXX_FLAGS_RELEASE="$options"
[ -d "$tree/tool" ] || tree=$tree/src
if [ ! -e "$tree/tool/speed.cc" ]; then
    cmake --build out --target bssl_bench --parallel "$(nproc)"
    cp "$(find out -type f -name bssl_bench)" benchmark
    exit
fi
cmake --build out --target crypto --parallel "$(nproc)"

# `bssl speed` times in whole seconds, and counts its first call in the time but not in the calls. This copy
# times in milliseconds, from after that call, so that short runs can be interleaved.
sed -e 's/g_timeout_seconds \* 1000000/g_timeout_seconds * 1000/' \
    -e 's/static_cast<double>(100000)/static_cast<double>(1000)/' \
    -e 's/uint64_t done = 0;/uint64_t done = 0; start = time_now();/' "$tree/tool/speed.cc" > speed.cc
grep -q 'g_timeout_seconds \* 1000;' speed.cc || { echo "error: cannot shorten the runs of this speed.cc"; exit 1; }
echo 'using namespace bssl; int main(int n, char **words) { CRYPTO_library_init(); return !Speed({words + 1, words + n}); }' >> speed.cc
${CXX:-c++} $options ${CXXFLAGS:-} -DOPENSSL_NO_ASM -I"$tree/include" -I"$tree/tool" speed.cc "$tree/tool/args.cc" \
    "$tree/tool/const.cc" "$(find out -name libcrypto.a)" -lpthread -o benchmark
