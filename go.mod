module github.com/pace/pace

go 1.26.0

// These are the oldest versions that work, since requiring one upgrades every
// program that uses pace. .ci/run tests with the newest too.
require (
	github.com/prometheus/client_golang v1.15.0
	github.com/redis/go-redis/v9 v9.20.0 // 9.19 brought NoRetry, but its Close can hang
	github.com/spf13/cobra v1.7.0 // the first whose zsh completion can be sourced
	github.com/spf13/pflag v1.0.7 // the first with Func and InvalidValueError
	golang.org/x/net v0.21.0
	golang.org/x/sys v0.30.0
	golang.org/x/term v0.17.0
	golang.org/x/text v0.14.0
	gonum.org/v1/plot v0.14.0
	google.golang.org/genproto/googleapis/rpc v0.0.0-20240227224415-6ceb2ff114de
	google.golang.org/grpc v1.63.2 // 1.63 brought NewClient
	google.golang.org/protobuf v1.33.0
)

require (
	git.sr.ht/~sbinet/gg v0.5.0 // indirect
	github.com/ajstarks/svgo v0.0.0-20211024235047-1546f124cd8b // indirect
	github.com/beorn7/perks v1.0.1 // indirect
	github.com/campoy/embedmd v1.0.0 // indirect
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/davecgh/go-spew v1.1.1 // indirect
	github.com/go-fonts/liberation v0.3.1 // indirect
	github.com/go-latex/latex v0.0.0-20230307184459-12ec69307ad9 // indirect
	github.com/go-pdf/fpdf v0.8.0 // indirect
	github.com/golang/freetype v0.0.0-20170609003504-e2365dfdc4a0 // indirect
	github.com/golang/protobuf v1.5.4 // indirect
	github.com/inconshreveable/mousetrap v1.1.0 // indirect
	github.com/matttproud/golang_protobuf_extensions v1.0.4 // indirect
	github.com/pmezard/go-difflib v1.0.0 // indirect
	github.com/prometheus/client_model v0.3.0 // indirect
	github.com/prometheus/common v0.42.0 // indirect
	github.com/prometheus/procfs v0.9.0 // indirect
	go.uber.org/atomic v1.11.0 // indirect
	golang.org/x/image v0.11.0 // indirect
)
