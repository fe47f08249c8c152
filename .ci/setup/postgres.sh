# shellcheck shell=bash
# Debian's PostgreSQL on loopback, with its data in a folder of its own.
# COUNTERFOIL_POSTGRES is its URL; COUNTERFOIL_POSTGRES_BIN lets tests start servers that they can crash.

compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || apt_install postgresql
COUNTERFOIL_POSTGRES_BIN=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)

# Not under $WORK, which the server's own user may be unable to enter.
postgres_home=$(mktemp -d /tmp/counterfoil-postgres.XXXXXX)
postgres_port=$("$PYTHON" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
postgres_password=$("$PYTHON" -c 'import secrets; print(secrets.token_hex(12))')
echo "$postgres_password" >"$postgres_home/password"
chown -R postgres "$postgres_home"
postgres_run="runuser -u postgres -- env -C $postgres_home $COUNTERFOIL_POSTGRES_BIN"

$postgres_run/initdb -D data -U counterfoil --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync >/dev/null
at_exit "$postgres_run/pg_ctl -D data -s -m immediate stop; rm -rf $postgres_home"
$postgres_run/pg_ctl -D data -s -w -l server.log start \
    -o "-p $postgres_port -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c max_connections=200"

export COUNTERFOIL_POSTGRES="postgresql://counterfoil:$postgres_password@127.0.0.1:$postgres_port/postgres"
export COUNTERFOIL_POSTGRES_BIN
