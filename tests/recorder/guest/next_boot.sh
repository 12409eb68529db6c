# shellcheck shell=dash disable=SC2154
# After the power cut of bad_days.sh, with the same disk and an unstable TSC.

flightpt-rec pack /disk/ring -o power-cut.fpt 2>>recorder.log
start /disk/ring --user --size 100M
for copy in 1 2 3 4; do
	named "copy-$copy" deterministic &
	copies="$copies $!"
done
# shellcheck disable=SC2086
wait $copies
snap unstable
stop
flightpt-rec pack /disk/ring --epoch 1 -o rebooted.fpt 2>>recorder.log
