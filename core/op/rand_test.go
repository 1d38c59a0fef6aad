package op_test

import (
	"encoding/json"
	"os"
	"strconv"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
)

func TestRandMatchesTheVectors(t *testing.T) {
	data, err := os.ReadFile("../../sdk/testdata/vectors.json")
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		Random []struct {
			Seed, Salt uint64 `json:",string"`
			Next       []string
			Float      []float64
			BelowOf    []int `json:"below_of"`
			Below      []int
		}
	}
	if err := json.Unmarshal(data, &file); err != nil || len(file.Random) == 0 {
		t.Fatal("no vectors", err)
	}
	for _, v := range file.Random {
		ints, floats, bounded := op.NewRand(v.Seed, v.Salt), op.NewRand(v.Seed, v.Salt), op.NewRand(v.Seed, v.Salt)
		for i, want := range v.Next {
			if got := strconv.FormatUint(ints.Uint64(), 10); got != want {
				t.Errorf("seed %d: number %d is %s, want %s", v.Seed, i, got, want)
			}
			if got := floats.Float64(); got != v.Float[i] {
				t.Errorf("seed %d: float %d is %v, want %v", v.Seed, i, got, v.Float[i])
			}
		}
		for i, n := range v.BelowOf {
			if got := bounded.Below(n); got != v.Below[i] {
				t.Errorf("seed %d: below(%d) is %d, want %d", v.Seed, n, got, v.Below[i])
			}
		}
	}
}

func TestSaltIsXXH64(t *testing.T) {
	if got := op.Salt(""); got != 0xef46db3751d8e999 {
		t.Errorf("got %x", got)
	}
}
