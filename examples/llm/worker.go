package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/redis/go-redis/v9"

	"github.com/pace/pace"
	"github.com/pace/pace/pacehttp"
	"github.com/pace/pace/paceredis"
)

// maxTokens is the longest answer that a call allows, and so its estimate.
const maxTokens = 256

// pacedClient keeps all processes that share rdb within one quota. Each burst is a
// second's worth: less than the API allows, and more than the largest call.
func pacedClient(rdb *redis.Client, q quota) *http.Client {
	perMinute := func(n int) pace.Limit { return pace.Bucket(pace.Per(float64(n), time.Minute), n/60) }
	in := pace.All(perMinute(q.Requests).PerCall(), perMinute(q.InputTokens))
	input := paceredis.New(rdb, "llm-input", in, paceredis.MaxInFlight(q.Streams)).For(q.Model)
	output := paceredis.New(rdb, "llm-output", perMinute(q.OutputTokens)).For(q.Model)
	return &http.Client{Transport: pacehttp.NewTransport(nil, func(r *http.Request) pace.Pauser {
		return pace.Chain(pace.WithCost(input, int(r.ContentLength)/bytesPerToken), output)
	})}
}

// ask streams one answer, and gives back the output tokens that it did not need.
func ask(ctx context.Context, client *openai.Client, params openai.ChatCompletionNewParams) (string, error) {
	ctx, estimate := pace.WithEstimate(ctx, maxTokens)
	stream := client.Chat.Completions.NewStreaming(ctx, params)
	defer stream.Close()
	var answer openai.ChatCompletionAccumulator
	for stream.Next() {
		answer.AddChunk(stream.Current())
	}
	if err := stream.Err(); err != nil {
		return "", err
	}
	return answer.Choices[0].Message.Content, estimate.Settle(ctx, int(answer.Usage.CompletionTokens))
}

// work is one process's share of a job: its workers ask until the time is up.
func work(j job) error {
	rdb := redis.NewClient(&redis.Options{Addr: j.Redis})
	defer rdb.Close()
	client := openai.NewClient(option.WithHTTPClient(pacedClient(rdb, j.Quota)), option.WithBaseURL(j.API), option.WithAPIKey("mock"))

	failures := make([]error, j.Workers)
	var workers sync.WaitGroup
	for i := range failures {
		workers.Go(func() {
			for failures[i] == nil && time.Now().Before(j.End) {
				_, failures[i] = ask(context.Background(), &client, question(j.Quota.Model))
			}
		})
	}
	workers.Wait()
	return errors.Join(failures...)
}

// question is of 1,000 to 5,000 tokens.
func question(model string) openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{
		Model:               model,
		Messages:            []openai.ChatCompletionMessageParamUnion{openai.UserMessage(strings.Repeat("why ", 1000+rand.IntN(4001)))},
		MaxCompletionTokens: openai.Int(maxTokens),
		StreamOptions:       openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
	}
}
