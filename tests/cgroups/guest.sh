#!/bin/busybox sh
# The first process of the guest that scripts/test-cgroups.sh starts. It hands over to systemd, which runs
# the tests: those of the unit as root, and the others with no privilege, in a cgroup of their own.
set -e
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /run /tmp /var/tmp /home
chmod 1777 /tmp /var/tmp
printf 'root:x:0:0::/:/bin/sh\ncedar:x:900:900::/:/bin/false\n' >/etc/passwd
printf 'root:x:0:\ncedar:x:900:\n' >/etc/group
touch /etc/os-release
ip link set lo up

# No other unit of Debian's is needed.
rm -r /lib/systemd/system/* /lib/systemd/system-generators
echo '[Unit]' >/etc/systemd/system/sysinit.target
cat >/etc/systemd/system/unprivileged.service <<UNIT
[Unit]
FailureAction=reboot-immediate
[Service]
Type=oneshot
StandardOutput=tty
User=cedar
Delegate=cpu memory pids
OOMPolicy=continue
TasksMax=infinity
ExecStart=/usr/local/bin/cgroups.test $* -test.skip=TestUnit
UNIT
cat >/etc/systemd/system/tests.service <<UNIT
[Unit]
Requires=unprivileged.service
After=unprivileged.service
SuccessAction=reboot-immediate
FailureAction=reboot-immediate
[Service]
Type=oneshot
StandardOutput=tty
ExecStart=/usr/local/bin/cgroups.test -test.v -test.run=TestUnit
ExecStart=/bin/echo The guest passed.
UNIT
exec /lib/systemd/systemd --unit=tests.service --show-status=false --log-target=console --log-level=warning --default-standard-output=null
