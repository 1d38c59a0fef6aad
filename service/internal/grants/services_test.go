package grants

import "testing"

func TestTheHubTakesTheLongestPrefixByWholeNames(t *testing.T) {
	g := Grants{Hub: []Hub{{Prefix: "hf://datasets/acme/rows"}, {Prefix: "hf://datasets/acme"}, {Prefix: "hf://models/open/"}, {Prefix: "hf://acme/tiny"}}}
	for name, want := range map[string]string{
		"datasets/acme/rows": "hf://datasets/acme/rows", "datasets/acme/rows-2": "hf://datasets/acme", "datasets/acme-2/rows": "",
		"models/open/any": "hf://models/open/", "datasets/open/any": "", "models/acme/tiny": "hf://acme/tiny", "models/acme/rows": "",
	} {
		if got, _ := g.Repository(name); got.Prefix != want {
			t.Errorf("%s falls under %q, not %q", name, got.Prefix, want)
		}
	}
}

func TestAHubPrefixNamesWholeRepositories(t *testing.T) {
	for prefix, valid := range map[string]bool{
		"hf://": true, "hf://datasets/": true, "hf://acme": true, "hf://datasets/acme/rows/": true,
		"": false, "acme/": false, "hf://acme/tiny@v1": false, "hf://acme/tiny/folder": false, "hf://datasets/acme/*": false,
	} {
		g := Grants{Hub: []Hub{{Prefix: prefix}}}
		if err := g.Check("."); (err == nil) != valid {
			t.Errorf("%q: %v", prefix, err)
		}
	}
}
