package main

import (
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/pace/pace/internal/test/redistest"
)

func TestMain(m *testing.M) {
	if _, isWorker := os.LookupEnv(jobVariable); isWorker {
		main()
		return
	}
	m.Run()
}

// tight returns a quota in which only one limit binds.
func tight(limit int) quota {
	q := quota{Requests: 6000, InputTokens: 20_000_000, OutputTokens: 1_000_000, Streams: 20}
	*[...]*int{&q.Requests, &q.InputTokens, &q.OutputTokens, &q.Streams}[limit] /= 5
	return q
}

// A busy machine lowers what is used, so the bound on that is loose.
func TestWhicheverLimitBindsIsUsedAndNoneRefuses(t *testing.T) {
	server := redistest.Start(t)
	for limit, name := range limitNames {
		t.Run(name, func(t *testing.T) {
			shares, refusals, err := run(job{Quota: tight(limit), Redis: server.Addr, Workers: 8}, 3, 4*time.Second)
			t.Logf("used %.3f", shares)
			if err != nil || refusals != 0 || shares[limit] < 0.7 {
				t.Errorf("%d refusals: %v", refusals, err)
			}
		})
	}
}

func TestTheMockRefusesWhatIsOverEachLimit(t *testing.T) {
	for limit, name := range limitNames {
		api := newMock(tight(limit))
		over := ""
		for calls := 0; over == "" && calls < 1000; calls++ {
			if over = api.begin(amounts{1, 3000, 100}); over == "" && limit != streams {
				api.end(0)
			}
		}
		if over != name || api.refused() != 1 {
			t.Errorf("refused for %q, want %q", over, name)
		}
	}
}

func TestTheSDKReadsTheMocksAnswer(t *testing.T) {
	server := httptest.NewServer(newMock(tight(streams)))
	defer server.Close()
	client := openai.NewClient(option.WithBaseURL(server.URL), option.WithAPIKey("mock"))
	if answer, err := ask(t.Context(), &client, question("mock")); err != nil || len(answer) < shortestAnswer*bytesPerToken {
		t.Errorf("%q, %v", answer, err)
	}
}
