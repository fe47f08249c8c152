# shellcheck shell=bash
# Independent software that reads what the log writes: Go's sumdb packages, and a C2SP witness.

if [ ! -x /usr/bin/go ] || [ ! -d /usr/share/gocode/src/golang.org/x/mod/sumdb/tlog ]; then
    apt_install golang-go golang-golang-x-mod-dev
fi
export COUNTERFOIL_SUMDB="$WORK/sumdb-check"
GO111MODULE=off GOPATH=/usr/share/gocode GOCACHE="$WORK/go-cache" CGO_ENABLED=0 \
    /usr/bin/go build -o "$COUNTERFOIL_SUMDB" tests/log/sumdb_check.go

# The witness needs Python 3.12, which is newer than Debian 12's.
export COUNTERFOIL_WITNESS="$WORK/witness/bin/aics-witness"
if [ ! -x "$COUNTERFOIL_WITNESS" ]; then
    "$(find_python 3.12)" -m venv "$WORK/witness"
    "$WORK/witness/bin/python" -m pip install -q aics-tlog==0.2.1 aics-witness==0.1.0
fi

# The full-disk tests each mount a small tmpfs of their own, which not every container allows.
mkdir -p "$WORK/mount-probe"
if mount -t tmpfs -o size=1m tmpfs "$WORK/mount-probe"; then
    umount "$WORK/mount-probe"
    export COUNTERFOIL_MAY_MOUNT=1
fi
