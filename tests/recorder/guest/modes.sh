# shellcheck shell=dash disable=SC2154,SC2129

start /tmp/overwrite --user --overwrite --buffer 256K --size 100M
# On CPU 0, starting `snap` could itself fill so small a buffer.
taskset -p 2 $$
named first taskset 1 "$subject" count 71
snap unwrapped
named second taskset 1 "$subject" count 72
snap unwrapped-again
for wraps in 1 2 3; do
	taskset 1 "$subject" churn $((wraps * 1500000))
	named "wrapped-$wraps" taskset 1 "$subject" count 73
	snap "wrapped-$wraps"
done
taskset -p 3 $$
stop

echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/chosen
start /tmp/cgroup --user --cgroup /sys/fs/cgroup/chosen --cpus 1 --size 100M
inside() {
	named "$1" sh -c 'echo $$ >/sys/fs/cgroup/chosen/cgroup.procs; exec "$@"' sh taskset "$2" "$subject" count 81
}
inside inside 2
inside other-cpu 1
named outside taskset 2 "$subject" count 81
snap cgroup
stop

start /tmp/budget --user --cpu-budget 1 --size 100M
# On a fast host one round fits in what the budget has saved up.
for _ in $(seq 20); do
	"$subject" churn 6000000
	flightpt-rec status --ring "$ring" --json >shed.json
	if grep -q '"shed_segments":[1-9]' shed.json; then break; fi
done
snap shed
stop

flightpt-rec run --resolution 3us --size 200M -o load.fpt -- \
	sh -c "$subject churn 5000000 & $subject churn 5000000; wait" 2>>recorder.log
flightpt-rec doctor --user --size 100M >doctor.said 2>>recorder.log
flightpt-rec doctor --user --size 100M --self-test >self-test.said 2>>recorder.log

# Last, since a lockdown cannot be lifted.
mount -t securityfs none /sys/kernel/security
echo integrity >/sys/kernel/security/lockdown
flightpt-rec run --resolution 3us --size 200M -o integrity.fpt -- \
	sh -c "echo \$\$ >integrity.pid; exec $subject count 82" 2>>recorder.log
echo confidentiality >/sys/kernel/security/lockdown
refused confidentiality flightpt-rec doctor --user
