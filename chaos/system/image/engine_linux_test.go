//go:build system

package image_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
)

// An engine stands in for a machine with Docker: Podman serves Docker's API to the real Compose, and
// buildah builds. It has its own processes, mounts and network, with no way out and no cgroup that it
// could write to, so nothing of it outlives its first process.
type engine struct {
	t     *testing.T
	dir   string
	first int
}

const (
	engineSettings = `[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
log_driver = "k8s-file"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "/run/bin/crun"
[network]
network_backend = "netavark"
network_config_dir = "/run/networks"
`
	engineStart = `mount --make-rprivate /; mount -t proc proc /proc; mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup; mount -o remount,bind,ro /sys/fs/cgroup
mount --bind /dev/null /etc/resolv.conf
for folder in /run /dev/shm /var/lib/containers; do mkdir -p $folder; mount -t tmpfs tmpfs $folder; done
cp -r bin /run/; ip link set lo up

# A bridge takes the lowest of its ports' hardware addresses, unless it has its own. Podman's has none,
# so each new container could cut the others off from the name server.
podman network create --subnet 10.89.0.0/24 site
ip link add podman1 address 02:00:00:00:00:01 up type bridge; ip address add 10.89.0.1/24 dev podman1
ip link add keep master podman1 type veth

podman --log-level error system service --time 0 unix:///run/docker.sock &
touch started; wait`
	crun = `#!/bin/sh
exec /usr/bin/crun --cgroup-manager=disabled "$@"
`
	// The build gets this machine's Go and its caches, in place of a registry's and a proxy's.
	docker = `#!/bin/sh -e
verb=$1; shift
case $verb in
build) exec buildah bud --quiet --isolation chroot --pull-never --build-arg BUILDER=builder --build-arg RUNTIME=runtime \
	-v "$GOROOT:$GOROOT:ro" -v "$GOMODCACHE:$GOMODCACHE:ro" -v "$GOCACHE:$GOCACHE" "$@" ;;
compose) exec docker-compose --progress quiet -f compose.yaml -f "$ENGINE/network.yaml" "$@" ;;
*) exec podman --log-level error "$verb" "$@" ;;
esac
`
	// Base images are made of this machine's programs.
	baseImages = `cd "$ENGINE"
mkdir -p base/bin base/etc base/root base/tmp
cp "$(command -v busybox)" base/bin/; chroot base /bin/busybox --install -s /bin
printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n' >base/etc/passwd
image() { name=$1; shift; tar -C base -c . | podman import --quiet "$@" - "$name"; }
image runtime -c 'ENV PATH=/usr/local/bin:/bin'
image builder -c "ENV PATH=$GOROOT/bin:/bin" -c "ENV GOMODCACHE=$GOMODCACHE" -c "ENV GOCACHE=$GOCACHE" -c 'ENV GOPROXY=off'
cp "$(command -v prometheus)" base/bin/; cp --parents $(ldd base/bin/prometheus | grep -o '/[^ ]*') base/
image "docker.io/$1" -c 'ENTRYPOINT ["/bin/prometheus", "--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]'`
)

func newEngine(t *testing.T) engine {
	if os.Geteuid() != 0 {
		t.Skip("only root can run the container engine")
	}
	for _, program := range []string{"buildah", "podman", "crun", "docker-compose", "busybox", "prometheus"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	e := engine{t: t, dir: t.TempDir()}
	rig.OK(t, os.Mkdir(filepath.Join(e.dir, "bin"), 0o755))
	for name, text := range map[string]string{
		"containers.conf": engineSettings, "bin/crun": crun, "bin/docker": docker, "config.json": "{}",
		"network.yaml": "networks: {default: {name: site, external: true}}",
	} {
		rig.OK(t, os.WriteFile(filepath.Join(e.dir, name), []byte(text), 0o755))
	}

	log := rig.Must(os.Create(filepath.Join(e.dir, "log")))
	defer log.Close()
	first := exec.Command("sh", "-ec", engineStart)
	first.Dir, first.Env, first.Stderr = e.dir, append(os.Environ(), e.environment()...), log
	first.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC}
	rig.OK(t, first.Start())
	e.first = first.Process.Pid
	t.Cleanup(func() {
		rig.OK(t, first.Process.Kill())
		_ = first.Wait() // It was killed.
		if t.Failed() {
			t.Logf("the engine's log:\n%.8000s", rig.Must(os.ReadFile(log.Name())))
		}
	})
	rig.Eventually(t, "the engine answers", func() bool {
		_, err := os.Stat(filepath.Join(e.dir, "started"))
		return err == nil && e.sh("docker compose ps").Status() == 0
	})

	rig.Launch(t, "", nil, "go", "mod", "download").Succeeds()
	// Not under the rig's patience: with an empty cache this compiles everything that the image's build will need.
	compile := exec.Command("go", "build", "-trimpath", "github.com/plyard/plyard/cmd/internal/cli", "github.com/plyard/plyard/nm/reexec")
	compile.Env = append(os.Environ(), "CGO_ENABLED=0")
	rig.OK(t, compile.Run())
	e.sh(baseImages, strings.TrimSpace(e.sh("docker compose config --images prometheus | grep prometheus").Succeeds())).Succeeds()
	return e
}

func (e engine) environment() []string {
	return []string{
		"ENGINE=" + e.dir, "PATH=/run/bin:" + os.Getenv("PATH"), "CONTAINERS_CONF=" + filepath.Join(e.dir, "containers.conf"),
		"DOCKER_HOST=unix:///run/docker.sock", "DOCKER_CONFIG=" + e.dir,
	}
}

// sh runs a script on the engine's machine, in the folder of the Compose file.
func (e engine) sh(script string, args ...string) *rig.Command {
	e.t.Helper()
	const goFolders = `set -a; eval "$(go env | grep -E '^GO(ROOT|MODCACHE|CACHE)=')"; set +a`
	enter := []string{"--target", strconv.Itoa(e.first), "--pid", "--mount", "--net", "--ipc", "sh", "-ec",
		goFolders + "\ncd \"$0\"\n" + script, rig.Must(filepath.Abs(deployDocs))}
	return rig.Launch(e.t, "", e.environment(), "nsenter", append(enter, args...)...)
}

// plyard runs the admin's command. Podman would not tell Compose its exit status.
func (e engine) plyard(args ...string) *rig.Command {
	e.t.Helper()
	return e.sh(`docker run --rm --network site --volume plyard_admin:/admin --env PLYARD_CONFIG=/admin/client.yaml plyard "$@"`, args...)
}
