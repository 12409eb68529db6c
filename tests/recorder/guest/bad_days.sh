# shellcheck shell=dash disable=SC2154,SC2016

# Each container has its own mounts and pids, and its own file at /srv/app.
contained() {
	unshare -m -p -f sh -c 'mount -t tmpfs none /srv; cp "$0" /srv/app; exec /srv/app "$@"' "$@"
}

vanishing_code() {
	named brief "$subject" count 11

	cp "$subject" /tmp/deleted
	held deleted /tmp/deleted wait 12
	rm /tmp/deleted
	release

	cp "$subject" /tmp/upgraded
	held old /tmp/upgraded wait 13
	cp "$other_subject" /tmp/new
	mv /tmp/new /tmp/upgraded
	named new /tmp/upgraded count 14
	release
	sleep 0.3
	cat "$subject" >/tmp/upgraded
	named rewritten /tmp/upgraded count 15

	mkdir -p /srv
	sleep 1.5 | contained "$subject" wait 16 >/dev/null &
	sleep 1 | contained "$other_subject" wait 17 >/dev/null
	wait $!
	snap code
}

# Sets up /layered/app, whose inode number is the same each time.
LAYERED='mount -t tmpfs none /layers; mkdir /layers/a /layers/b; cp "$0" /layers/a/app
	mount -t overlay -o lowerdir=/layers/a:/layers/b none /layered'

# Both processes are gone before the recorder can look, and only the first one's file is still there.
namesakes() {
	modprobe overlay
	mkdir /layers /layered
	sh -c "$LAYERED" "$subject"
	kill -STOP "$recorder"
	named layered /layered/app count 19
	named namesake unshare -m sh -c "$LAYERED; exec /layered/app count 20" "$other_subject"
	kill -CONT "$recorder"
	snap namesakes
	cat "/proc/$recorder/task/"*/stat 2>/dev/null | cut -d' ' -f2,19 >priorities
}

hanging_file() {
	cp "$subject" /dev/shm/hangs
	cp "$other_subject" /tmp/unseen
	held hang "$subject" hang 1 /dev/shm/hangs
	named beside-hang /tmp/unseen count 18
	snap hang
	release
}

stepped_clock() {
	date +%s >before-step.time
	named before-step "$subject" count 21
	date -s "@$(($(date +%s) - 86400))" >/dev/null
	sleep 0.3
	date +%s >after-step.time
	named after-step "$subject" count 22
	snap clock
}

offline_cpu() {
	named before-offline taskset 2 "$subject" count 31
	echo 0 >/sys/devices/system/cpu/cpu1/online
	await sh -c "flightpt-rec status --ring $ring | grep offline"
	sleep 0.5
	echo 1 >/sys/devices/system/cpu/cpu1/online
	await sh -c "flightpt-rec status --ring $ring | grep '1  tracing'"
	sleep 0.6
	named after-offline taskset 2 "$subject" churn 200000
	named back-online taskset 2 "$subject" count 32
	snap offline
}

stalled_recorder() {
	kill -STOP "$recorder"
	taskset 1 "$subject" churn 3000000 &
	taskset 2 "$subject" churn 3000000
	wait $!
	kill -CONT "$recorder"
	sleep 1
	for cpu in 0 1; do
		taskset -c "$cpu" "$subject" churn 200000
		named "after-stall-$cpu" taskset -c "$cpu" "$subject" count 41
	done
	flightpt-rec status --ring "$ring" --json >stall.json
	snap stall
}

full_disk() {
	named before-full "$subject" count 51
	sleep 0.7
	cat /dev/zero >/small/filler 2>/dev/null || true
	"$subject" churn 500000
	await sh -c "! flightpt-rec status --ring $ring"
	named while-full "$subject" churn 200000
	sleep 0.5
	rm /small/filler
	await flightpt-rec status --ring "$ring"
	sleep 0.5
	taskset 1 "$subject" churn 200000
	named after-full taskset 1 "$subject" count 52
	snap full
}

# beating NAME: returns at a random moment, once a process has been beating for over a second.
beating() {
	named "$1" "$subject" beat >"$1.times" &
	await test -s "$1.times"
	sleep "1.$(shuf -n 1 -i 30-99)"
}

killed() {
	beating "beat-$1"
	kill -KILL "$recorder" "$(cat "beat-$1.pid")"
	wait
}

mkdir /small
mount -t tmpfs -o size=200m,mode=700 none /small
start /small/ring --user --size 150M --buffer 1M --cpu-budget 100
vanishing_code
namesakes
hanging_file
stepped_clock
offline_cpu
stalled_recorder
full_disk
killed 1
flightpt-rec pack "$ring" -o killed-1.fpt 2>>recorder.log
start /small/ring --user --size 150M
killed 2
flightpt-rec pack "$ring" -o killed-2.fpt 2>>recorder.log
flightpt-rec pack "$ring" --epoch 1 -o restarted.fpt 2>>recorder.log

refused busy perf record -q -N -B --no-bpf-event -a -e intel_pt//u -o /dev/null -- flightpt-rec run --user --for 1s -o /tmp/busy.fpt
refused no-rawio /usr/bin/setpriv --bounding-set -sys_rawio flightpt-rec run --for 1s -o /tmp/rawio.fpt
mount --bind /dev/null /proc/kcore
refused masked-kcore flightpt-rec doctor
umount /proc/kcore

start /disk/ring --user --size 100M
beating beat-cut
kill -KILL "$(cat beat-cut.pid)"
power-cut
