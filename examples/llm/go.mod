module github.com/pace/pace/examples/llm

go 1.26.0

require (
	github.com/openai/openai-go/v3 v3.105.0
	github.com/redis/go-redis/v9 v9.24.1
	github.com/pace/pace v0.0.0
)

require (
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/coder/websocket v1.8.15 // indirect
	github.com/tidwall/gjson v1.20.1 // indirect
	github.com/tidwall/match v1.1.1 // indirect
	github.com/tidwall/pretty v1.2.1 // indirect
	github.com/tidwall/sjson v1.2.5 // indirect
	go.uber.org/atomic v1.12.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
)

replace github.com/pace/pace => ../../
