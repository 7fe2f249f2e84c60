#!/bin/sh
# transfer_to_the_last_byte.sh SIZE...: slowly downloads each size, reads up to a reset, and exits on an upload.
for size; do
  echo "@@ download of $size"
  probe download a.test "$size" 0.002
done
echo @@ data before a reset
probe read_reset a.test
probe upload_and_exit a.test upload 8000000 >sent
