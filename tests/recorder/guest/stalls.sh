# shellcheck shell=dash disable=SC2154

# Each stall fills the buffer from another place.
start /tmp/ring --user --buffer 128K --cpu-budget 100
taskset 2 "$subject" churn 4000000000 &
churner=$!
for _ in $(seq 30); do
	kill -STOP "$recorder"
	sleep 0.12
	kill -CONT "$recorder"
	sleep 0.08
done
kill "$churner"
flightpt-rec status --ring "$ring" --json >stalls.json
snap stalls
stop
