package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"maps"
	"net/http"
	"slices"
	"time"
)

//go:embed assets
var embedded embed.FS

// assets holds the style sheets, the script and the logo.
type assets struct {
	files map[string][]byte
	// version changes with the files, so that browsers may keep them for good.
	version string
}

func loadAssets() (*assets, error) {
	entries, err := embedded.ReadDir("assets")
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, entry := range entries {
		if files[entry.Name()], err = embedded.ReadFile("assets/" + entry.Name()); err != nil {
			return nil, err
		}
	}
	files["components.css"] = append(files["components.css"], targetStyles()...)
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		hash.Write(files[name])
	}
	return &assets{files: files, version: hex.EncodeToString(hash.Sum(nil)[:6])}, nil
}

func (a *assets) link(name string) string { return link("/assets/"+name, "v", a.version) }

func (a *assets) serve(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("file")
	data, found := a.files[name]
	if !found {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
}
