import os
import shutil

from heptare.software.parts import folder_name
from heptare.software.workloads import built_in
from support.services import output_of


def test_the_simulation_gives_the_same_physics_in_all_four_runtimes(stack, docker, podman, site):
    arms = "".join(f"[arms.{name}]\n" for name in ("native", "apptainer", "docker", "podman"))
    done = site.run(f'slots = 2\nrounds = 2\ncontrol = false\n[workload]\nsize = "smoke"\n{arms}')
    trials = site.records("trial")
    checksums = [checksum for trial in trials for checksum in trial["checksums"]]
    assert (len(checksums), len(set(checksums))) == (16, 1)
    for trial in trials:
        assert min(trial["metrics"]["init_s"]["values"] + trial["metrics"]["loop_s"]["values"]) > 0
        assert min(trial["metrics"]["max_rss_bytes"]["values"]) > 300e6
    assert "pbpb (smoke)" in done.stdout
    assert site.rows()["docker", "wall_s", 2]["ci_high_pct"] is not None


def test_by_hand_it_writes_hits_in_every_detector_and_follows_its_seed(stack, tmp_path):
    workload = built_in("pbpb")
    for name in workload.inputs:
        shutil.copy(workload.folder / name, tmp_path)
    folders = {"physics": stack, "pbpb": stack.with_name(folder_name("pbpb"))}
    env = {name: value.format(**folders) for name, value in workload.env.items()}
    env |= {"HOME": os.fspath(tmp_path), "PBPB_PRIMARIES": "30"}
    checksums = set()
    for seed in ("2", "5"):
        output_of(*workload.command, cwd=tmp_path, env={**env, "PBPB_SEED": seed})
        checksums.add((tmp_path / "checksum.txt").read_text())
    assert len(checksums) == 2

    cuts = ["detector==1", "detector==6", "detector==10", "detector>=100"]
    counts = "".join(f'cout << hits->Draw("pdg", "{cut}", "goff") << endl;' for cut in cuts)
    counts += "exit(0);"
    printed = output_of("root", "-l", "-b", "-q", "hits.root", "-e", counts, cwd=tmp_path, env=env)
    assert all(int(number) > 0 for number in printed.split()[-len(cuts) :])
