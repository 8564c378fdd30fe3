# exits.sh STATUS COMMAND...: succeeds if the command exits with STATUS, and prints its stderr.
wanted=$1
shift
"$@" 2>&1
status=$?
[ "$status" = "$wanted" ] || { echo "the exit status is $status, not $wanted" >&2; exit 1; }
