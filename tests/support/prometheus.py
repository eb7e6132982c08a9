"""A real node_exporter, and a real Prometheus that scrapes it. Both listen on loopback alone."""

import contextlib
import json
import os
import shutil
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from slurm_cluster import free_ports
from support.schedulers import running
from support.sets import needs_machine
from support.site import CHECKOUT, as_user, wait_until

MONITORING = CHECKOUT / "site-config/monitoring"
RULES = MONITORING / "heptare.rules.yml"
NO_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def series(text, name):
    """The labels and values that a text file has under that name."""
    families = text_string_to_metric_families(text if isinstance(text, str) else text.decode())
    return [(s.labels, s.value) for family in families for s in family.samples if s.name == name]


@needs_machine
def program(name):
    tree = os.environ.get("HEPTARE_TEST_PROMETHEUS")
    found = shutil.which(name, path=Path(tree, "usr/bin") if tree else None)
    return found or pytest.skip(f"there is no {name}; .ci/run shows how to unpack it")


def promtool(*arguments, text=None):
    argv = [program("promtool"), *map(str, arguments)]
    done = subprocess.run(argv, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


class Prometheus:
    def __init__(self, address):
        self._address = address

    def _ask(self, path, **arguments):
        url = f"http://{self._address}/api/v1/{path}?{urllib.parse.urlencode(arguments)}"
        with NO_PROXY.open(url, timeout=60) as answer:
            return json.load(answer)["data"]

    def query(self, expression):
        found = self._ask("query", query=expression)["result"]
        return [(one["metric"], float(one["value"][1])) for one in found]

    def firing(self, name):
        alerts = [alert for alert in self._ask("alerts")["alerts"] if alert["state"] == "firing"]
        return [alert for alert in alerts if alert["labels"]["alertname"] == name]

    def has_scraped(self):
        try:
            return bool(self.query("up == 1"))
        except urllib.error.HTTPError as not_ready:
            not_ready.close()
        except OSError:
            pass
        return False


@contextlib.contextmanager
def scraping(text_files, home, exporters_account):
    """Yield a Prometheus that has the shipped rules, and scrapes the folder of text files."""
    exporter, server = (f"127.0.0.1:{port}" for port in free_ports(2))
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": [exporter]}]}],
    }
    (home / "prometheus.yml").write_text(json.dumps(settings))  # JSON is YAML too.
    exporting = [program("prometheus-node-exporter"), f"--web.listen-address={exporter}"]
    exporting += ["--collector.disable-defaults", "--collector.textfile"]
    exporting += [f"--collector.textfile.directory={text_files}"]
    serving = [program("prometheus"), f"--web.listen-address={server}"]
    serving += [f"--config.file={home}/prometheus.yml", f"--storage.tsdb.path={home}/data"]
    with running(exporting, cwd="/", **as_user(exporters_account)), running(serving, cwd=home):
        prometheus = Prometheus(server)
        wait_until(prometheus.has_scraped)
        yield prometheus
