// Package console is the web console. Each page is a handler in NAME.go and a template in NAME.templ.
package console

//go:generate go tool templ generate -include-version=false -log-level=warn

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-cms/internal/intake"
	"github.com/reliable-message/rmq/rmq-cms/internal/locale"
)

//go:embed assets
var assets embed.FS

// Mux is where routes are added.
type Mux interface {
	HandleFunc(pattern string, handler func(http.ResponseWriter, *http.Request))
}

type console struct {
	mux     Mux
	service *backend.Client
	budget  *intake.Budget
	catalog *locale.Catalog
	origins *http.CrossOriginProtection
	// assetVersion changes with the assets, so that browsers may keep them for good.
	assetVersion string
}

// handler answers one visit. An error becomes a page of its own.
type handler func(*visit) error

// Mount adds the console to mux.
func Mount(mux Mux, service *backend.Client, budget *intake.Budget) error {
	catalog, err := locale.Load()
	if err != nil {
		return err
	}
	version, err := hashAssets()
	if err != nil {
		return err
	}
	c := &console{mux: mux, service: service, budget: budget, catalog: catalog, origins: http.NewCrossOriginProtection(), assetVersion: version}
	mux.HandleFunc("GET /assets/{file}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
		http.FileServerFS(assets).ServeHTTP(w, r)
	})
	c.public("GET /login", (*visit).showLogin)
	c.public("POST /login", (*visit).login)
	c.public("POST /preferences", (*visit).savePreferences)
	c.private("/", func(v *visit) error { return spec.NotFound.Errorf("%s", v.T("error.no_page")) })
	c.mountMessages()
	c.mountCatalog()
	c.mountAccess()
	return nil
}

// A message's id travels in the query: browsers rewrite a path segment such as "..", however it is escaped.
func (c *console) mountMessages() {
	c.private("GET /{$}", (*visit).showOverview)
	c.private("GET /messages", (*visit).listMessages)
	c.private("GET /messages/export", (*visit).exportMessages)
	c.private("GET /message", (*visit).showMessage)
	c.private("POST /message", (*visit).actOnMessage)
	c.private("GET /message/body", (*visit).downloadBody)
	c.private("GET /dead", (*visit).listDeadGroups)
	c.private("GET /jobs", (*visit).listJobs)
	c.private("GET /new/job", (*visit).planJob)
	c.private("POST /new/job", (*visit).startJob)
	c.private("GET /jobs/{id}", (*visit).showJob)
	c.private("POST /jobs/{id}/stop", (*visit).stopJob)
}

func (c *console) mountCatalog() {
	c.private("GET /queues", (*visit).listQueues)
	c.private("GET /queues/{name}", (*visit).showQueue)
	c.editor("/new/queue", "/queues/{name}/edit", spec.WriteQueues, (*visit).editQueue, (*visit).saveQueue)
	c.private("POST /queues/{name}/pause", func(v *visit) error { return v.pauseQueue(true) })
	c.private("POST /queues/{name}/resume", func(v *visit) error { return v.pauseQueue(false) })
	c.private("POST /queues/{name}/delete", func(v *visit) error { return v.remove(v.service.Admin.DeleteQueue, "/queues") })
	c.private("GET /topics", (*visit).listTopics)
	c.editor("/new/topic", "/topics/{name}", spec.WriteQueues, (*visit).editTopic, (*visit).saveTopic)
	c.private("POST /topics/{name}/delete", func(v *visit) error { return v.remove(v.service.Admin.DeleteTopic, "/topics") })
	c.private("GET /producers", (*visit).listProducers)
	c.editor("/new/producer", "/producers/{name}", spec.WriteQueues, (*visit).editProducer, (*visit).saveProducer)
	c.private("POST /producers/{name}/delete", func(v *visit) error { return v.remove(v.service.Admin.DeleteProducer, "/producers") })
}

func (c *console) mountAccess() {
	c.private("GET /users", (*visit).listUsers)
	c.editor("/new/user", "/users/{name}", spec.Administer, (*visit).editUser, (*visit).saveUser)
	c.private("POST /users/{name}/delete", func(v *visit) error { return v.remove(v.service.Admin.DeleteUser, "/users") })
	c.private("GET /roles", (*visit).listRoles)
	c.editor("/new/role", "/roles/{name}", spec.Administer, (*visit).editRole, (*visit).saveRole)
	c.private("POST /roles/{name}/delete", func(v *visit) error { return v.remove(v.service.Admin.DeleteRole, "/roles") })
	c.private("GET /tokens", (*visit).listTokens)
	c.editor("/new/token", "/tokens/{name}", spec.Administer, (*visit).editToken, (*visit).saveToken)
	c.private("POST /tokens/{name}/delete", func(v *visit) error { return v.remove(v.service.Admin.DeleteToken, "/tokens") })
	c.private("GET /audit", (*visit).listAudit)
	c.private("GET /account", (*visit).showAccount)
	c.private("POST /account", (*visit).changePassword)
	c.private("POST /logout", (*visit).logout)
}

// editor adds a form that creates at one path and edits at another, where the visit has a name.
// An empty form is offered only to those who could save it.
func (c *console) editor(create, edit string, needs spec.Permission, show, save handler) {
	c.private("GET "+create, func(v *visit) error {
		if !v.me.Has(needs) {
			return spec.Forbidden.Errorf("%s", v.T("error.needs", "Permission", string(needs)))
		}
		return show(v)
	})
	c.private("POST "+create, save)
	c.private("GET "+edit, show)
	c.private("POST "+edit, save)
}

// public adds a route that needs no session, and so takes only a tiny form.
func (c *console) public(pattern string, next handler) {
	c.route(pattern, func(v *visit) error { return v.withForm(intake.Tiny, next) })
}

// private adds a route for those who are signed in. Nobody else's form is read.
func (c *console) private(pattern string, next handler) {
	c.route(pattern, func(v *visit) error {
		if err := v.authenticate(); err != nil {
			return err
		}
		return v.withForm(intake.Small, func(v *visit) error {
			if err := v.checkProof(); err != nil {
				return err
			}
			if err := v.unsealSecrets(); err != nil {
				return err
			}
			return next(v)
		})
	})
}

// route adds a route to which no other site may post.
func (c *console) route(pattern string, next handler) {
	c.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		v := c.newVisit(w, r)
		if c.origins.Check(r) != nil {
			v.fail(spec.Forbidden.Errorf("%s", v.T("error.forged")))
		} else if err := next(v); err != nil {
			v.fail(err)
		}
	})
}

func hashAssets() (string, error) {
	names, err := fs.Glob(assets, "assets/*")
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	for _, name := range names {
		data, err := assets.ReadFile(name)
		if err != nil {
			return "", err
		}
		hash.Write(data)
	}
	return hex.EncodeToString(hash.Sum(nil)[:6]), nil
}
