# shellcheck shell=sh
# Builds BoringSSL's benchmark from the tree in $STUDY_DIR, without its assembly, as ./benchmark.
set -eu
tree=${BORINGSSL:-$STUDY_DIR}
mkdir tree
cp -Rs "$tree"/. tree
speed=$(find tree -path '*/tool/speed.cc' | head -n 1)
target=bssl_bench
if [ -n "$speed" ]; then
    # `bssl speed` times in whole seconds, and counts its first call in the time but not in the calls. In this
    # copy it times in milliseconds, from after that call, so that short runs can be interleaved.
    sed -e 's/g_timeout_seconds \* 1000000/g_timeout_seconds * 1000/' \
        -e 's/static_cast<double>(100000)/static_cast<double>(1000)/' \
        -e 's/uint64_t done = 0;/uint64_t done = 0; start = time_now();/' "$speed" > speed.cc
    grep -q 'g_timeout_seconds \* 1000;' speed.cc || { echo "error: cannot shorten the runs of $speed"; exit 1; }
    mv speed.cc "$speed"
    target=bssl
fi
cmake -S tree -B out -DOPENSSL_NO_ASM=1 -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_C_FLAGS_RELEASE='-O2 -DNDEBUG -w' -DCMAKE_CXX_FLAGS_RELEASE='-O2 -DNDEBUG -w'
cmake --build out --target $target --parallel "$(nproc)"
cp "$(find out -type f -name $target)" benchmark
