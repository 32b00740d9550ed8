package paceredis

import (
	"context"
	"embed"
	"fmt"

	"github.com/redis/go-redis/v9"
)

//go:embed script/*.lua
var chapters embed.FS

var (
	source = join("wire", "quick", "rule", "meter", "window", "edition", "line", "store", "verbs")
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

// once is a command that go-redis must not send again after a lost reply, as
// the first may have been charged. It still follows a Cluster's redirections.
type once struct{ *redis.StringCmd }

func (once) NoRetry() bool { return true }

// A run is one execution of the script: for each of its keys, that key's calls.
type run struct {
	keys [][]*call
	cmd  once
}

func (r *run) prepare(ctx context.Context, caller []byte, withSource bool) {
	args := make([]any, 4+2*len(r.keys))
	args[0], args[1], args[2] = "evalsha", digest, len(r.keys)
	if withSource {
		args[0], args[1] = "eval", source
	}
	names, argv := args[3:], args[3+len(r.keys):]
	argv[0] = caller
	for i, calls := range r.keys {
		requests := make([]byte, 0, len(calls)*requestSize)
		for _, c := range calls {
			requests = c.appendTo(requests)
		}
		names[i], argv[1+i] = calls[0].key, requests
	}
	r.cmd = once{redis.NewStringCmd(ctx, args...)}
	r.cmd.SetFirstKeyPos(3)
}

// read gives each call its answer, or returns why there are none.
func (r *run) read() error {
	reply, err := r.cmd.Result()
	if err != nil {
		return err
	}
	count := 0
	for _, calls := range r.keys {
		count += len(calls)
	}
	if len(reply) != count*answerSize {
		return fmt.Errorf("a reply of %d bytes to %d calls", len(reply), count)
	}
	for _, calls := range r.keys {
		for _, c := range calls {
			c.answer, reply = decodeAnswer(reply), reply[answerSize:]
		}
	}
	return nil
}
