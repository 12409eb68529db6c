# shellcheck shell=dash disable=SC2154,SC2153
# Rounds of short-lived processes and plain work on a small ring, with a look at it after each.

# du is not atomic, so the recorder stands still for it.
look() {
	flightpt-rec status --ring "$ring" --json >>soak.json
	kill -STOP "$recorder"
	du -sk "$ring" >>soak.kib
	awk '/^RssAnon/ { print $2 }' "/proc/$recorder/status" >>soak.heap
	find "/proc/$recorder/fd" | wc -l >>soak.descriptors
	kill -CONT "$recorder"
}

written_mib() {
	tail -n 1 soak.json | sed 's/.*"written_bytes":\([0-9]*\).*/\1/' | awk '{ print int($1 / 1048576) }'
}

start /tmp/ring --user --size "${SIZE_MIB}M" --cpu-budget 100
cp "$other_subject" /tmp/once
/tmp/once count 1
snap first --last 1ms
rm /tmp/once
find "$ring/code" -type f | sort >code-early
held jit "$subject" jit-much 0
processes=0
look
while [ "$processes" -lt "$PROCESSES" ] || [ "$(written_mib)" -lt $((SIZE_MIB * WRAPS)) ]; do
	"$subject" churn 8000000 &
	if [ "$processes" -lt "$PROCESSES" ]; then
		"$subject" spawn 50 "$subject" count 1
		processes=$((processes + 50))
	else
		"$subject" churn 8000000
	fi
	wait $!
	look
done
release
named last "$subject" count 91
find "$ring/code" -type f | sort >code-late
snap soak
stop
