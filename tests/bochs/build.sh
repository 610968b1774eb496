#!/usr/bin/env bash
# Builds Bochs 3.0 as the program $1, from the source in Debian's archive. Debian 12's own Bochs 2.7
# lacks AVX-VNNI, and rounds ties wrongly when it converts to f16.
set -euo pipefail
archive=bochs_3.0+dfsg.orig.tar.xz
checksum=78f6c73d4a6472d5130a87ab9dc306d02c7c71ed8e25b3a8ef642e2a7acd282b
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

package=$(apt-get download --print-uris bochs | cut -d "'" -f 2)
/usr/lib/apt/apt-helper download-file "${package%/*}/$archive" $archive SHA256:$checksum
tar -xf $archive --strip-components 1
# Three of its own bugs: 16-bit mask shifts give 0 for a count of 15; vrsqrt14 takes each power of
# two for a power of four; and vpinsrb scales a short displacement as if it loaded two bytes.
sed -i 's/count < 15/count < 16/' cpu/avx/avx512_mask16.cc
sed -i 's/^  if (fraction)$/  if (fraction || rsqrt_table == rsqrt14_table0)/' cpu/avx/avx512_rsqrt14.cc
sed -i '/EVEX_VPINSRB/s/OP_Ew/OP_Eb/' cpu/decoder/ia_opcodes_evex.def
CXXFLAGS=-O2 ./configure --quiet --with-nogui --enable-x86-64 --enable-avx --enable-evex \
  --enable-all-optimizations --disable-docbook --disable-readline
make --quiet -j "$(nproc)" bochs
install -D bochs "$1"
