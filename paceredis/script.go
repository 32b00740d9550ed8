package paceredis

import (
	"embed"

	"github.com/redis/go-redis/v9"
)

//go:embed script/*.lua
var chapters embed.FS

// general are the chapters that can decide any visit, in the order that they use each other.
var general = []string{"rule", "meter", "window", "calendar", "parts", "change", "edition", "tickets", "places", "store", "visit"}

var (
	source = join("wire", "quick") + join(general...)
	digest = redis.NewScript(source).Hash()
)

func join(names ...string) string {
	var script []byte
	for _, name := range names {
		chapter, err := chapters.ReadFile("script/" + name + ".lua")
		if err != nil {
			panic(err)
		}
		script = append(script, chapter...)
	}
	return string(script)
}
