package redistest

import "testing"

// verdict records how a test would have ended.
type verdict struct {
	testing.TB
	outcome string
}

func (v *verdict) Fatalf(string, ...any) { v.outcome += "fails" }
func (v *verdict) Skipf(string, ...any)  { v.outcome += "skips" }

func TestAMissingServerIsSkippedOnlyOutsideCI(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for _, c := range []struct{ ci, chosen, want string }{
		{"", "", "skips"}, {"true", "", "fails"}, {"1", "", "fails"}, {"", "valkey-server", "fails"},
	} {
		t.Setenv("CI", c.ci)
		t.Setenv("PACE_REDIS_SERVER", c.chosen)
		v := &verdict{TB: t}
		if program(v); v.outcome != c.want {
			t.Errorf("%+v: it %s", c, v.outcome)
		}
	}
}
