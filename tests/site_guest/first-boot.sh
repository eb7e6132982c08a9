#!/bin/sh
# What can be set up only while the site's services run.
set -eu

update-grub

mariadb -e 'CREATE USER slurm@localhost IDENTIFIED VIA unix_socket'
mariadb -e 'GRANT ALL ON slurm_acct_db.* TO slurm@localhost'
systemctl restart slurmdbd
timeout 600 sh -c 'until sacctmgr --noheader show cluster; do sleep 2; done'
systemctl restart slurmctld
timeout 600 sh -c 'until sacctmgr --noheader show cluster | grep site; do sleep 2; done'
sacctmgr --immediate add account physics
sacctmgr --immediate add user grid001,grid002 account=physics

# HTCondor's newest Python bindings cannot show who they are to an older schedd without a token.
for account in grid001 grid002; do
    condor_token_create -identity "$account@site.test" |
        runuser -u "$account" -- sh -ec \
            'umask 077; mkdir -p ~/.condor/tokens.d; cat >~/.condor/tokens.d/site'
done
