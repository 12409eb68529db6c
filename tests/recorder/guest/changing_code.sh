# shellcheck shell=dash disable=SC2154
# One recorder with the kernel traced, run as its systemd unit runs it, while code comes and goes.

# bundle_for NAME: waits for the spool's next bundle.
bundle_for() {
	await sh -c 'ls /srv/spool/*.fpt'
	mv /srv/spool/*.fpt "$1.fpt"
}

capabilities=$(sed -n 's/^AmbientCapabilities=//p' /unit | tr 'A-Z ' 'a-z,' | sed 's/cap_/+/g')
# This hides BPF programs from kallsyms.
sysctl -qw net.core.bpf_jit_harden=1
mkdir -p /srv
chown nobody /srv
ring=/srv/ring
/usr/bin/setpriv --reuid nobody --regid nogroup --clear-groups --no-new-privs --bounding-set "-all,$capabilities" \
	--inh-caps "$capabilities" --ambient-caps "$capabilities" \
	flightpt-rec run --ring "$ring" --size 400M --resolution 3us --cpu-budget 100 --spool /srv/spool --cooldown 0 \
	--on crash:subject --on "slow:$subject:work:400ms" --on "call:$other_subject:serve" 2>>recorder.log &
recorder=$!
await is_up 3>&2

named reload "$subject" reload /plug/first.so /plug/second.so >reload.pages
named jit "$subject" jit
held bpf "$subject" bpf 61
snap bpf-held --last 1ms
release
sysctl -qw kernel.sched_schedstats=1
named flipped "$subject" ping-pong 20
sysctl -qw kernel.sched_schedstats=0
modprobe dummy
snap module-loaded --last 1ms
named module ip link set dummy0 up
cat /proc/"$recorder"/task/*/comm >threads
snap changes

named crash "$subject" crash 4660 || true
bundle_for crash
named slow "$subject" requests 0 1000 500000 0
bundle_for slow
named call "$other_subject" requests 0
bundle_for call
stop
