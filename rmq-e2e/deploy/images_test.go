//go:build images

package deploy

import (
	"debug/elf"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func buildah(t *testing.T, args ...string) string {
	t.Helper()
	return strings.TrimSpace(run(t, nil, "buildah", args...))
}

// builtImages returns the names that make images wrote down, by target.
func builtImages(t *testing.T) map[string]string {
	t.Helper()
	images := map[string]string{}
	for name := range strings.FieldsSeq(read(t, inCheckout("dist/IMAGES"))) {
		target, _, _ := strings.Cut(filepath.Base(name), ":")
		images[target] = name
	}
	require.Len(t, images, 4)
	return images
}

// checkOut makes a container of an image, and returns its name and its root folder.
func checkOut(t *testing.T, image string, flags ...string) (container, root string) {
	t.Helper()
	container = buildah(t, append(append([]string{"from", "--pull-never"}, flags...), image)...)
	remove := harness.NewProcess(t, "buildah", "rm", container)
	t.Cleanup(func() {
		remove.Launch()
		require.NoError(t, remove.Wait())
	})
	return container, buildah(t, "mount", container)
}

func TestImagesHoldOnlyTheirArchitecturesBinariesAndCertificates(t *testing.T) {
	archives, err := filepath.Glob(inCheckout("dist/*_linux_*.tar.gz"))
	require.NoError(t, err)
	require.NotEmpty(t, archives)
	for target, image := range builtImages(t) {
		for _, archive := range archives {
			arch := strings.TrimSuffix(archive[strings.LastIndex(archive, "_")+1:], ".tar.gz")
			_, root := checkOut(t, image, "--arch", arch)
			var files []string
			require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					files = append(files, path)
				}
				return err
			}))
			assert.Subset(t, []string{"etc/ssl/certs/ca-certificates.crt", "usr/local/bin/" + target, "usr/local/bin/rmq"}, files)
			assert.Contains(t, read(t, filepath.Join(root, "etc/ssl/certs/ca-certificates.crt")), "BEGIN CERTIFICATE")
			binary, err := elf.Open(filepath.Join(root, "usr/local/bin", target))
			require.NoError(t, err)
			assert.Equal(t, map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[arch], binary.Machine)
			require.NoError(t, binary.Close())
		}
	}
}

// runImage runs an image's entry point in a chroot, as the image's user, until its health check passes.
// A chroot has no network of its own, so only the addresses differ from the image's.
func (e *engine) runImage(image string, env ...string) {
	e.t.Helper()
	container, _ := checkOut(e.t, image)
	var inspected struct {
		Docker struct {
			Config struct {
				User                 string
				Env, Entrypoint, Cmd []string
				Healthcheck          struct{ Test []string }
			}
		}
	}
	require.NoError(e.t, json.Unmarshal([]byte(buildah(e.t, "inspect", container)), &inspected))
	config, args, opsAddr := inspected.Docker.Config, []string{"run", "--isolation=chroot"}, ""
	assert.Equal(e.t, "10001:10001", config.User)
	for _, variable := range config.Env {
		if name, port, listens := strings.Cut(variable, "=:"); listens {
			env = append(env, name+"="+e.addr(port))
			if name == "RMQ_OPS_ADDR" {
				opsAddr = e.addr(port)
			}
		}
	}
	for _, variable := range env {
		args = append(args, "--env", variable)
	}
	args = append(args, container, "--")
	require.Equal(e.t, "CMD", config.Healthcheck.Test[0], "the image has no shell")
	check := harness.NewProcess(e.t, "buildah", slices.Concat(args, config.Healthcheck.Test[1:])...)
	assert.Contains(e.t, refusal(e.t, check), "is not ready")

	p := harness.NewProcess(e.t, "buildah", slices.Concat(args, config.Entrypoint, config.Cmd)...)
	p.OpsAddr = opsAddr
	p.Start()
	e.t.Cleanup(func() {
		p.Signal(syscall.SIGTERM)
		_ = p.Wait() // buildah kills the container, and reports that
	})
	check.Launch()
	require.NoError(e.t, check.Wait())
}

func TestImagesRunAndDeliver(t *testing.T) {
	const token = "the-first-admin's-token"
	images := builtImages(t)
	t.Run("rmq", func(t *testing.T) {
		e := newEngine(t)
		e.runImage(images["rmq"], "RMQ_BOOTSTRAP_TOKEN="+token)
		e.demandService(token, "orders")
	})
	t.Run("three daemons", func(t *testing.T) {
		const schedulerToken = "the-scheduler's-own-token"
		e := newEngine(t)
		e.runImage(images["rmq-service"], "RMQ_DB=sqlite:rmq.db", "RMQ_BOOTSTRAP_TOKEN="+token, "RMQ_SCHEDULER_TOKEN="+schedulerToken)
		e.runImage(images["rmq-schedule"], "RMQ_SERVICE="+e.addr("20881"), "RMQ_TOKEN="+schedulerToken)
		e.runImage(images["rmq-cms"], "RMQ_SERVICE="+e.addr("20881"))
		e.demandService(token, "orders")
	})
}
