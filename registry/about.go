package registry

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/cedar-engine/cedar-engine/internal/printable"
	"github.com/cedar-engine/cedar-engine/registry/internal/artifact"
)

// ReadmeFile is the name of the document that Readme returns.
const ReadmeFile = "README.md"

const (
	maxAboutText = 500
	maxOperators = 16 << 10 // bytes of all names together
	maxReadme    = 256 << 10
)

// About is what an author says of a plugin. From a registry, each text is one short line that is safe to print.
type About struct {
	Summary, License, Source string
	// Operators has the names of the operators and sources, so that a search needs none of the code.
	Operators []string
}

// annotations leaves out what is empty, so a plugin with no About has the digest of its files alone.
func (a About) annotations() (map[string]string, error) {
	all := map[string]string{}
	for _, field := range []struct {
		name, key, text string
		limit           int
	}{
		{"description", oci.AnnotationDescription, a.Summary, maxAboutText},
		{"license", oci.AnnotationLicenses, a.License, maxAboutText},
		{"source", oci.AnnotationSource, a.Source, maxAboutText},
		{"list of operators", artifact.Operators, strings.Join(a.Operators, " "), maxOperators},
	} {
		if len(field.text) > field.limit {
			return nil, badArgument{fmt.Errorf("its %s has %d bytes, and the limit is %d", field.name, len(field.text), field.limit)}
		}
		if field.text != "" {
			all[field.key] = field.text
		}
	}
	return all, nil
}

func readAbout(annotations map[string]string) About {
	return About{
		Summary:   printable.Line(annotations[oci.AnnotationDescription], maxAboutText),
		License:   printable.Line(annotations[oci.AnnotationLicenses], maxAboutText),
		Source:    printable.Line(annotations[oci.AnnotationSource], maxAboutText),
		Operators: strings.Fields(printable.Line(annotations[artifact.Operators], maxOperators)),
	}
}

// Readme returns a plugin's README, trusted or not, as text that is safe to print.
func (c *Client) Readme(ctx context.Context, reference string) (_ string, err error) {
	v, err := c.visit(reference)
	if err != nil {
		return "", err
	}
	defer v.end(&err)
	_, m, _, err := v.find(ctx, false)
	if err != nil {
		return "", err
	}
	for _, layer := range m.Layers {
		if artifact.Name(layer) != ReadmeFile {
			continue
		}
		if err := checkReadme(layer); err != nil {
			return "", err
		}
		data, err := v.read(ctx, layer)
		return printable.Text(string(data), maxReadme), err
	}
	return "", fmt.Errorf("it was published with no %s", ReadmeFile)
}

func checkReadme(layer oci.Descriptor) error {
	if artifact.Name(layer) == ReadmeFile && layer.Size > maxReadme {
		return fmt.Errorf("its %s is larger than the limit of %s", ReadmeFile, humanize.IBytes(maxReadme))
	}
	return nil
}
