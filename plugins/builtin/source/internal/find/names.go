package find

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// The extensions that may follow a format's own.
var (
	// readablePackers are those that package stream undoes.
	readablePackers = []string{"gz", "gzip", "zst", "zstd", "bz2", "bzip2", "xz"}
	otherPackers    = []string{"lz4", "lzma", "lzo", "snappy", "deflate", "zlib", "brotli"}
	// shortPackers also stand for other things, such as a language, so they count only after a format's extension.
	shortPackers = []string{"br", "lz", "sz", "z", "zz", "bz"}
	archives     = []string{"zip", "7z", "rar", "tar", "tgz"}
	// fragment is what split, a log rotation or an unfinished download appends.
	fragment = regexp.MustCompile(`^(\d+|a[a-z]|part[-_]?(\d*|a[a-z])|partial|crdownload|download|incomplete)$`)

	// shardNumber ends names such as train.tfrecord-00001-of-00064.
	shardNumber = regexp.MustCompile(`-\d+-of-\d+$`)
	// bareShard is a shard as Hadoop and Beam name it, with no extension.
	bareShard = regexp.MustCompile(`^part-([mr]-)?\d+$|^[^.]*-\d+-of-\d+$`)
	// plainExtension says what kind a file is. Without one, only its content does.
	plainExtension = regexp.MustCompile(`\.\d?[A-Za-z][A-Za-z0-9]*$|~$`)
)

// Extension is a name's last one, in lower case and without the dot.
func Extension(name string) string {
	return strings.ToLower(strings.TrimPrefix(path.Ext(name), "."))
}

func isPacker(extension string) bool {
	return slices.Contains(readablePackers, extension) || slices.Contains(otherPackers, extension)
}

// UnpackedName is a file's name less the extension of its compressor or archiver.
func UnpackedName(name string) string {
	if extension := Extension(name); isPacker(extension) || extension != "tar" && slices.Contains(archives, extension) {
		return strings.TrimSuffix(name, path.Ext(name))
	}
	return name
}

// peel returns what a name has after one of the given extensions, outermost first, and the name up to there.
func peel(name string, extensions []string) (stem string, suffixes []string, found bool) {
	for stem = name; !HasExtension(stem, extensions); {
		if strings.Contains(stem, "-of-") && HasExtension(shardNumber.ReplaceAllString(stem, ""), extensions) {
			break
		}
		last := Extension(stem)
		if !isPacker(last) && !slices.Contains(shortPackers, last) && !slices.Contains(archives, last) && !fragment.MatchString(last) {
			return name, nil, false
		}
		stem, suffixes = strings.TrimSuffix(stem, path.Ext(stem)), append(suffixes, last)
	}
	return stem, suffixes, true
}

// IsDescription reports whether a file of this name says what a data set is, as Hugging Face, Kaggle and others name them.
func IsDescription(name string) bool {
	return slices.Contains([]string{
		"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "dataset-metadata.json",
		"readme", "readme.md", "readme.txt", "license", "license.md", "license.txt",
	}, strings.ToLower(name))
}

// PackedNames lists a file's name, and those that it may have once it is compressed.
func PackedNames(name string) []string {
	names := []string{name}
	for _, extension := range readablePackers {
		names = append(names, name+"."+extension)
	}
	return names
}
