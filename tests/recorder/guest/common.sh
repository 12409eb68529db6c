# shellcheck shell=dash disable=SC2034
# Goes before each of the scripts here, which leave bundles and notes for the tests to judge.

# await COMMAND...: until it succeeds.
await() {
	local tries=0
	until "$@" >/dev/null 2>&1; do
		tries=$((tries + 1))
		[ "$tries" -lt 1200 ] || { echo "never came true: $*"; return 1; }
		sleep 0.1
	done
}

is_up() {
	kill -0 "$recorder" || { cat recorder.log >&3; exit 1; }
	[ -S "$ring/control" ] && flightpt-rec status --ring "$ring"
}

# start RING OPTION...: a recorder without an end, with as few MTCs as real hardware has.
start() {
	ring=$1
	shift
	flightpt-rec run --ring "$ring" --resolution 3us "$@" 2>>recorder.log &
	recorder=$!
	await is_up 3>&2
}

stop() {
	kill "$recorder"
	wait "$recorder"
}

# snap NAME OPTION...
snap() {
	local name=$1
	shift
	flightpt-rec snap --ring "$ring" -o "$name.fpt" "$@" 2>>recorder.log
	echo "$(cut -d' ' -f1 /proc/uptime) $name"
}

# named NAME COMMAND...: runs it, and notes its pid.
named() {
	local name=$1
	shift
	sh -c 'echo $$ >"$0.pid"; exec "$@"' "/out/$name" "$@"
}

# refused NAME COMMAND...: notes its exit status and what it says.
refused() {
	local name=$1 status=0
	shift
	"$@" >"$name.said" 2>&1 || status=$?
	echo "$status" >"$name.status"
}

# held NAME COMMAND...: starts a `subject` that waits for `release`.
held() {
	rm -f /tmp/go
	mkfifo /tmp/go
	named "$@" </tmp/go >"/tmp/$1.ready" &
	held_job=$!
	exec 4>/tmp/go
	await test -s "/tmp/$1.ready"
}

release() {
	exec 4>&-
	wait "$held_job"
}

subject=$(which subject)
other_subject=$(which subject-O0)
