package deploy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

type composeService struct {
	Build          struct{ Target string }
	Environment    map[string]string
	Ports, Volumes []string
}

func (s composeService) mounts() map[string]string {
	mounts := map[string]string{}
	for _, entry := range s.Volumes {
		parts := strings.Split(entry, ":")
		mounts[parts[1]] = parts[0]
	}
	return mounts
}

func TestComposeFileStartsTheDaemonsWithSecretsOfItsOwn(t *testing.T) {
	t.Parallel()
	var compose struct{ Services map[string]composeService }
	require.NoError(t, yaml.Unmarshal([]byte(read(t, inCheckout("deploy/compose.yaml"))), &compose))
	e := newEngine(t, "service")
	fileOf := func(service, variable string) string {
		return e.translate(compose.Services[service].Environment[variable], compose.Services[service].mounts())
	}

	secrets := t.TempDir()
	for path, volume := range compose.Services["secrets"].mounts() {
		if name, found := strings.CutPrefix(path, "/secrets/"); found {
			require.NoError(t, os.Symlink(e.volume(volume), filepath.Join(secrets, name)))
		}
	}
	run(t, nil, "sh", inCheckout("deploy/secrets.sh"), secrets)
	password := read(t, fileOf("postgres", "POSTGRES_PASSWORD_FILE"))
	require.Len(t, password, 48)
	run(t, nil, "sh", inCheckout("deploy/secrets.sh"), secrets) // a second start keeps them

	// The service's URLs fit the two servers' containers, for which the test's servers then stand in.
	postgres, db, amqp := compose.Services["postgres"].Environment, fileOf("service", "RMQ_DB_FILE"), fileOf("service", "RMQ_AMQP_FILE")
	assert.Equal(t, fmt.Sprintf("postgres://%s:%s@postgres:5432/%s?sslmode=disable\n", postgres["POSTGRES_USER"], password, postgres["POSTGRES_DB"]), read(t, db))
	var user string
	_, err := fmt.Sscanf(read(t, fileOf("rabbitmq", "RABBITMQ_CONFIG_FILE")), "default_user = %s\ndefault_pass = %s", &user, &password)
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprintf("amqp://%s:%s@rabbitmq:5672/\n", user, password), read(t, amqp))
	broker := servertest.SharedBroker(t)
	queue := broker.Name()
	write(t, db, daltest.URL(t, daltest.Postgres))
	write(t, amqp, broker.URL)

	for _, name := range []string{"service", "schedule", "cms"} {
		service := compose.Services[name]
		e.start(service.Build.Target, service.Environment, service.mounts())
		for _, published := range service.Ports {
			assert.Contains(t, readImage(t, service.Build.Target).ports(), strings.Split(published, ":")[2])
		}
	}
	e.demandService(e.generatedToken("service-data"), queue, broker.URL)
}
