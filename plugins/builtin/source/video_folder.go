package source

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

var videoFiles = &folderKind{
	field:     "video",
	decodable: strings.Fields("mp4 m4v mov qt mkv webm avi 3gp"),
	others:    strings.Fields("mpg mpeg m2v ts mts m2ts vob flv f4v wmv asf ogv mxf y4m h264 264 h265 265 hevc ivf mjpeg rm rmvb"),
	refusal:   "is a video in a format that video.decode cannot read; convert it to MP4 or Matroska",
	looks:     looksLikeVideo,
}

func videoFolder() op.Source {
	return videoFiles.describe("Reads videos from one folder a class, with labels and a metadata file as in image_folder. " +
		"Of a file that only video.decode looks at, just the parts that it needs are read.")
}

// Videos is video_folder for a source that is built on it. Videos that lie in no class folders have no label.
func Videos() op.Source {
	s := videoFolder()
	s.Spec.Params = append(s.Spec.Params, find.ExcludeParam())
	s.Open = func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		return videoFiles.open(ctx, p, env, false)
	}
	return s
}

func looksLikeVideo(head []byte) bool {
	has := func(at int, magic string) bool { return len(head) > at && bytes.HasPrefix(head[at:], []byte(magic)) }
	brands := []string{"iso", "mp4", "avc1", "qt  ", "M4V", "3gp"}
	return has(0, "\x1a\x45\xdf\xa3") || has(0, "RIFF") && has(8, "AVI ") ||
		slices.ContainsFunc(brands, func(brand string) bool { return has(4, "ftyp"+brand) })
}
