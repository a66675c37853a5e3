"""The Helm chart: against a real API server, and its containers on a real Docker engine."""

import json
import secrets
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml

from fedphm import __version__
from harness import until

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/helm"
COORDINATOR = {"coordinator": {"hosts": ["phm.example.com"]}}
NODE = {"role": "node", "node": {"secret": "acme"}}

pytestmark = pytest.mark.skipif(not shutil.which("helm"), reason="helm is not on PATH")


def run(*command, given=None, check=True):
    command = list(map(str, command))
    done = subprocess.run(command, input=given, text=True, capture_output=True, timeout=1200)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done


def helm(action, release, values, *options, check=True):
    command = ("helm", action, release, CHART, "--values", "-", *options)
    return run(*command, given=json.dumps(values), check=check)


def rendered_pod(values):
    objects = yaml.safe_load_all(helm("template", "trial", values).stdout)
    return next(o for o in objects if o["kind"] == "Deployment")["spec"]["template"]["spec"]


def test_options_become_flags_and_the_image_is_this_release():
    options = {"cap": 1_000_000, "lr": 0.005, "secure_aggregation": False, "sensors": ["a", "b: c"]}
    (server,) = rendered_pod({"coordinator": {"hosts": ["a"], "options": options}})["containers"]
    flags = ["--cap=1000000", "--lr=0.005", "--no-secure-aggregation", "--sensors=a,b: c"]
    assert server["args"][-4:] == flags
    assert server["image"] == f"fedphm:{__version__}"


@pytest.mark.parametrize(
    ("values", "place"),
    [
        ({}, "hosts"),
        ({"role": "node"}, "secret"),
        ({"coordinator": {"hosts": ["a"], "every": "monthly"}}, "every"),
        (COORDINATOR | {"persistance": {}}, "persistance"),
    ],
)
def test_a_missing_or_mistyped_value_is_refused_by_name(values, place):
    assert place in helm("template", "trial", values, check=False).stderr


@pytest.mark.kubernetes
@pytest.mark.parametrize(
    ("values", "upgrade"),
    [
        (COORDINATOR, "coordinator.exposeDashboard=true,coordinator.options.rounds=30"),
        (NODE, "node.data.existingClaim=engines,node.data.path=/data/a.csv,env[0].name=A"),
    ],
)
def test_it_installs_and_upgrades_where_pods_must_be_restricted(values, upgrade):
    space = ("--namespace", name := f"fedphm-test-{secrets.token_hex(3)}")

    def admits(pod):
        given = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": pod}
        command = ("kubectl", "create", "--dry-run=server", "--filename", "-", *space)
        return run(*command, given=json.dumps(given), check=False).returncode == 0

    def stored(kind):
        return json.loads(run("kubectl", "get", kind, "trial", "--output=json", *space).stdout)

    run("kubectl", "create", "namespace", name)
    try:
        run("kubectl", "label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
        helm("install", "trial", values, *space)
        claim, first = stored("pvc"), stored("deployment")["spec"]["template"]["spec"]
        helm("upgrade", "trial", values, "--set", f"{upgrade},networkPolicy.enabled=true", *space)
        second = stored("deployment")["spec"]["template"]["spec"]
        assert first != second
        assert admits(first)
        assert admits(second)
        assert not admits(second | {"securityContext": {}})
        assert stored("networkpolicy")["spec"]["ingress"][-1]["from"] == [{"podSelector": {}}]

        run("helm", "uninstall", "trial", *space)
        assert stored("pvc")["metadata"]["uid"] == claim["metadata"]["uid"]
    finally:
        run("kubectl", "delete", "namespace", name, "--wait=false")


class Pod:
    """The chart's pod as Docker containers: the same commands, user, mounts and read-only root."""

    def __init__(self, values, folder, secret=None):
        self.spec, self._folder, self._secret = rendered_pod(values), folder, secret or {}
        self.running = {}
        group = self.spec["securityContext"]["fsGroup"]
        for volume in self.spec["volumes"]:
            (path := folder / volume["name"]).mkdir(parents=True, exist_ok=True)
            files = volume.get("secret", {}).get("items", ())
            for item in files:
                (path / item["path"]).write_text(secret[item["key"]])
                (path / item["path"]).chmod(volume["secret"]["defaultMode"])
            own = ("--user=0", f"--volume={path}:/v", "--entrypoint=sh", self._image)
            run("docker", "run", "--rm", *own, "-c", f"chown -R 0:{group} /v; chmod 2775 /v")

    @property
    def _image(self):
        return self.spec["containers"][0]["image"]

    def start(self):
        for container in self.spec["initContainers"]:
            self._run(container, "--rm")
        for container in self.spec["containers"]:
            self.running[container["name"]] = self._run(container, "--detach").stdout.strip()

    def stop(self):
        for container in self.running.values():
            run("docker", "stop", container)
            print(run("docker", "logs", container).stderr)
            run("docker", "rm", container)
        self.running.clear()

    def exec(self, name, *command, check=True):
        return run("docker", "exec", self.running[name], *command, check=check)

    def live(self):
        return all(map(self._probe, self.spec["containers"]))

    def _probe(self, container):
        if "exec" in (probe := container["livenessProbe"]):
            return not self.exec(
                container["name"], *probe["exec"]["command"], check=False
            ).returncode
        get = probe["httpGet"]
        port = next(p["containerPort"] for p in container["ports"] if p["name"] == get["port"])
        url = f"{get.get('scheme', 'http').lower()}://127.0.0.1:{port}{get['path']}"
        try:  # like the kubelet, it checks no certificate
            return httpx.get(url, verify=False, trust_env=False).is_success
        except httpx.TransportError:
            return False

    def _run(self, container, mode):
        user, limits = self.spec["securityContext"], container["securityContext"]
        options = [mode, "--network=host", f"--workdir={container['workingDir']}"]
        options += [f"--user={user['runAsUser']}:{user['runAsGroup']}"]
        options += ["--read-only"] * limits["readOnlyRootFilesystem"]
        options += ["--security-opt=no-new-privileges"] * (not limits["allowPrivilegeEscalation"])
        options += [f"--cap-drop={name}" for name in limits["capabilities"]["drop"]]
        for mount in container["volumeMounts"]:
            access = "ro" if mount.get("readOnly") else "rw"
            options.append(f"--volume={self._folder / mount['name']}:{mount['mountPath']}:{access}")
        for variable in container["env"]:
            key = variable.get("valueFrom", {}).get("secretKeyRef", {}).get("key")
            options.append(f"--env={variable['name']}={self._secret.get(key) or variable['value']}")
        program, *arguments = container.get("command") or ["fedphm", *container["args"]]
        return run("docker", "run", *options, f"--entrypoint={program}", self._image, *arguments)


@pytest.mark.compose
@pytest.mark.timeout(1800)
def test_the_charts_containers_train_serve_forecasts_and_outlive_a_restart(fleet, tmp_path):
    run(
        "docker", "build", "--file", ROOT / "deploy/Dockerfile", f"--tag=fedphm:{__version__}", ROOT
    )
    values = {"coordinator": {"hosts": ["127.0.0.1"], "options": {"rounds": 3}}}
    pods = [server := Pod(values, tmp_path / "server")]
    try:
        server.start()
        until(server.live, "the coordinator's probe")
        server.exec("server", "fedphm", "invite", "coordinator", "acme", "--out", "/tmp/acme.toml")
        secret = {"node.toml": server.exec("server", "cat", "/tmp/acme.toml").stdout}
        secret["token"] = secrets.token_hex(24)

        data = {"existingClaim": "engines", "path": "/data/train_FD004.txt"}
        shutil.copytree(fleet, tmp_path / "node/data")
        values = {"role": "node", "node": {"secret": "acme", "data": data}}
        pods.append(node := Pod(values, tmp_path / "node", secret))
        node.start()
        until(node.live, "the node's probes")

        def engines():
            bearer = {"Authorization": f"Bearer {secret['token']}"}
            reply = httpx.get("http://127.0.0.1:8090/api/engines", headers=bearer, trust_env=False)
            return reply.is_success and reply.json()["engines"]

        def history():
            return httpx.get("http://127.0.0.1:9093/", trust_env=False, timeout=60).text

        forecasts = until(engines, "the node's forecasts")
        until(lambda: "Between runs" in history(), "the run to end")
        for pod in pods:
            pod.stop()
            pod.start()
            until(pod.live, "the probes after a restart")
        assert until(engines, "the forecasts after a restart") == forecasts
        until(lambda: ">online<" in history(), "the node to come back with its key")
        assert history().count(">finished<") == 1
    finally:
        for pod in pods:
            pod.stop()
