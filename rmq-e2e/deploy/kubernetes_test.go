package deploy

import (
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

type probe struct {
	HTTPGet struct{ Path, Port string } `yaml:"httpGet"`
}

type container struct {
	Image   string
	Command []string
	Env     []struct{ Name, Value string }
	Ports   []struct {
		Name   string
		Number string `yaml:"containerPort"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Liveness  *probe `yaml:"livenessProbe"`
	Readiness *probe `yaml:"readinessProbe"`
	Lifecycle map[string]struct{ Exec struct{ Command []string } }
}

func (c container) mounts() map[string]string {
	mounts := map[string]string{}
	for _, mount := range c.Mounts {
		mounts[mount.Path] = mount.Name
	}
	return mounts
}

type pod struct {
	InitContainers []container `yaml:"initContainers"`
	Containers     []container
	Volumes        []struct {
		Name   string
		Secret struct{ Items []struct{ Key, Path string } }
	}
}

// readManifests returns the Deployments' pods and the Services' names.
func readManifests(t *testing.T) (pods []pod, services []string) {
	t.Helper()
	var kustomization struct{ Resources []string }
	require.NoError(t, yaml.Unmarshal([]byte(read(t, inCheckout("deploy/kubernetes/kustomization.yaml"))), &kustomization))
	for _, file := range kustomization.Resources {
		for decoder := yaml.NewDecoder(strings.NewReader(read(t, inCheckout("deploy/kubernetes/"+file)))); ; {
			var object struct {
				Kind     string
				Metadata struct{ Name string }
				Spec     struct{ Template struct{ Spec pod } }
			}
			err := decoder.Decode(&object)
			if errors.Is(err, io.EOF) {
				break
			}
			require.NoError(t, err)
			switch object.Kind {
			case "Deployment":
				pods = append(pods, object.Spec.Template.Spec)
			case "Service":
				services = append(services, object.Metadata.Name)
			}
		}
	}
	return pods, services
}

func TestKubernetesManifestsStartTheDaemonsAndTheirProbesPass(t *testing.T) {
	t.Parallel()
	pods, services := readManifests(t)
	e, broker := newEngine(t, append(services, "127.0.0.1")...), servertest.SharedBroker(t)
	queue, secret := broker.Name(), e.volume("secrets")
	write(t, filepath.Join(secret, "db"), daltest.URL(t, daltest.Postgres)+"\n")
	write(t, filepath.Join(secret, "amqp"), broker.URL+"\n")
	// The documented commands, with a kubectl that only checks that the Secret's files are there.
	const kubectl = `kubectl() { for word; do case $word in --from-file=*) test -s "${word#*=}" ;; esac; done; }; cd "$0"; `
	run(t, nil, "sh", "-ec", kubectl+documented(t, "Kubernetes"), secret)

	for _, pod := range pods {
		for _, volume := range pod.Volumes {
			for _, item := range volume.Secret.Items {
				write(t, filepath.Join(e.volume(volume.Name), item.Path), read(t, filepath.Join(secret, item.Key)))
			}
		}
		for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
			assert.Empty(t, slices.Concat(c.Command, c.Lifecycle["preStop"].Exec.Command), "%s has no program but RMQ's own", c.Image)
			env, ports := map[string]string{}, map[string]string{}
			for _, variable := range c.Env {
				env[variable.Name] = variable.Value
			}
			for _, port := range c.Ports {
				assert.Contains(t, readImage(t, c.Image).ports(), port.Number)
				ports[port.Name] = port.Number
			}
			p := e.start(c.Image, env, c.mounts())
			require.NotNil(t, c.Liveness)
			for _, probe := range []*probe{c.Liveness, c.Readiness} {
				if probe != nil {
					assert.Equal(t, p.OpsAddr, e.addr(ports[probe.HTTPGet.Port]))
					awaitStatus(t, p, probe.HTTPGet.Path, http.StatusOK)
				}
			}
		}
	}
	e.demandService(strings.TrimSpace(read(t, filepath.Join(secret, "bootstrap-token"))), queue, broker.URL)
}
