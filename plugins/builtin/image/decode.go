package image

import (
	"fmt"
	"math"
	"runtime/debug"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/targets"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/image/internal/jpeg"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/codec"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// The values of decode's mode.
const (
	modeRGB   = "rgb"
	modeGray  = "gray"
	modeAlpha = "rgb_alpha"
	modeMask  = "mask"
)

var rgb = picture.Format{DType: record.Uint8, Channels: 3}

func decode() op.Operator {
	const pillowLimit = 178956970
	o := configured(op.Spec{
		Name: "image.decode",
		Doc: "Decodes a JPEG, PNG, WebP, AVIF, BMP, GIF, TIFF or Netpbm file to uint8, height x width x channel. " +
			"The format is told from the first bytes, not from the name.",
		Params: []op.Param{
			{
				Name: "mode", Type: op.String, Default: modeRGB, Choices: []string{modeRGB, modeGray, modeAlpha, modeMask},
				Doc: "The channels. mask gives height x width, and keeps palette indexes or grey levels as ids.",
			},
			{Name: "exif", Type: op.Bool, Default: true, Resumable: true, Doc: "Turn the image upright, as its EXIF orientation says. false keeps the stored pixels."},
			{
				Name: "max_pixels", Type: op.Int, Default: pillowLimit, Min: new(1.0), Max: new(float64(picture.MaxPixels)),
				Doc: "A larger image is refused before it is decoded.",
			},
			{
				Name: "annotated", Type: op.String, Choices: []string{"upright", "stored"}, Resumable: true,
				Doc: "Whether a turned photo's masks, boxes and keypoints were drawn on the upright picture or on the stored pixels. " +
					"It is needed where neither the source nor a mask's shape shows that.",
			},
			{
				Name: "value_range", Type: op.Floats, Resumable: true,
				Doc: "[black, white] for a TIFF of floats, or of signed or 32-bit numbers. Values outside are clipped. " +
					"Without it, such a file must run from 0 to 1 or from 0 to 255.",
			},
			{
				Name: "draft", Type: op.Bool, Default: false,
				Doc: "If a resize follows, with only crops and flips before it, decode a JPEG at 1/2, 1/4 or 1/8 of its size where that leaves enough pixels, " +
					"as Pillow's draft does. It is faster for large photos, and changes values.",
			},
		},
		Reads:  []op.Port{{Field: "image", Type: record.Type{Kind: record.Bytes}}},
		Traits: op.Traits{Deterministic: true, Cost: 12},
	}, func(cfg op.Config) (picture.Edit, error) {
		p := cfg.Params
		dec := decoder{mode: p.String("mode"), maxPixels: p.Int("max_pixels"), valueRange: p.Floats("value_range"), budget: cfg.Memory}
		if r := dec.valueRange; p.Has("value_range") && (len(r) != 2 || !(r[0] < r[1]) || math.IsInf(r[1]-r[0], 0)) {
			return picture.Edit{}, fmt.Errorf("value_range is %v; give the value of black and a higher one for white, such as [0, 1]", r)
		}
		dec.Result = targets.Stored
		if p.Bool("exif") {
			dec.Result = targets.Upright
		}
		dec.Annotated = map[string]uint16{"upright": targets.Upright, "stored": targets.Stored}[p.String("annotated")]
		drafting := op.OffersDraft
		if p.Bool("draft") {
			drafting = op.StartsDraft
		}
		return picture.Edit{Apply: dec.apply, Out: dec.out, Decodes: true, Geometric: true, Note: "region", Drafting: drafting}, nil
	})
	support := Supported()
	o.Libraries = support.JPEG + ", " + support.Others + ", " + codec.Revision
	return refine(o, func(_ op.Config, step *op.Step) error {
		if support.OwnHuffman {
			step.SeekIndex = jpeg.IndexFormat
		}
		return nil
	})
}

type decoder struct {
	mode string
	picture.Orienting
	maxPixels  int
	valueRange []float64
	budget     op.Budget
}

func (dec decoder) out(picture.Form) (picture.Form, error) {
	f := picture.Form{Format: rgb, Height: record.AnyDim, Width: record.AnyDim, Role: record.Image}
	switch dec.mode {
	case modeGray:
		f.Channels = 1
	case modeAlpha:
		f.Channels = 4
	case modeMask:
		f.Format, f.Role = picture.Format{Channels: 1}, record.Mask // The file decides the element type.
	}
	return f, nil
}

func (dec decoder) apply(d *picture.Draft) error {
	orientation, err := dec.load(d)
	if err != nil {
		return err
	}
	return d.Orient(orientation, dec.Orienting)
}

func (dec decoder) load(d *picture.Draft) (orientation int, err error) {
	load := dec.loadOther
	if codec.IsJPEG(d.Encoded()) {
		load = dec.loadJPEG
	}
	if orientation, err = load(d); err == nil && dec.mode == modeGray {
		d.Grayscale(1)
	}
	return orientation, err
}

// reopenJPEG is picture.Edit's Reopen.
func reopenJPEG(d *picture.Draft, channels int) error {
	_, err := decoder{mode: [...]string{1: modeGray, 3: modeRGB, 4: modeAlpha}[channels], maxPixels: picture.MaxPixels}.load(d)
	return err
}

func (dec decoder) checkSize(width, height int) error {
	if width > dec.maxPixels/height {
		return fmt.Errorf("the image is %d x %d, which is over the limit of %d pixels; raise max_pixels if that size is real", width, height, dec.maxPixels)
	}
	return nil
}

// loadJPEG reads only the header: the draft asks for the pixels once it knows which it needs.
func (dec decoder) loadJPEG(d *picture.Draft) (orientation int, err error) {
	file, err := jpeg.Open(d.Encoded())
	if err == nil {
		err = dec.checkSize(file.Width, file.Height)
	}
	if err != nil {
		return 0, err
	}
	file.Indexes = d.Chunk().SeekIndexes
	d.Chunk().PreparedBytes += int64(file.IndexSize())
	d.Load(&file, picture.Form{Format: rgb, Height: file.Height, Width: file.Width, Role: record.Image}, file.Overhead())
	switch dec.mode {
	case modeAlpha:
		d.Map(picture.Format{DType: record.Uint8, Channels: 4}, addAlpha)
	case modeMask:
		m, err := d.Peek()
		if err != nil {
			return 0, err
		}
		return file.Orientation, codec.Levels(newMask(d, record.Uint8, m.Width, m.Height).Data, m.Data, 3)
	}
	if jpeg.Fast {
		d.Postpone()
	}
	return file.Orientation, nil
}

func addAlpha(dst, src []byte) {
	for i := range len(src) / 3 {
		*(*[4]byte)(dst[4*i:]) = [4]byte{src[3*i], src[3*i+1], src[3*i+2], 255}
	}
}

func (dec decoder) loadOther(d *picture.Draft) (orientation int, err error) {
	data := d.Encoded()
	format, err := codec.Detect(data)
	if err != nil {
		return 0, err
	}
	header, err := format.Header(data)
	if err == nil {
		err = dec.checkSize(header.Width, header.Height)
	}
	if err != nil {
		return 0, err
	}
	options := codec.Options{
		Context: d.Context(), Memory: dec.budget, MaxPixels: dec.maxPixels, ValueRange: dec.valueRange, JPEG: jpeg.Samples,
	}
	if dec.mode == modeMask {
		return header.Orientation, loadMask(d, format, header, options)
	}
	f := rgb
	if dec.mode == modeAlpha {
		f.Channels = 4
	}
	form := picture.Form{Format: f, Height: header.Height, Width: header.Width, Role: record.Image}
	overhead := format.PixelsOverhead(data, header, f.Channels)
	file := wholeFile{format, options, data, f, header.Width, header.Height, overhead}
	if format.HasParts(data) {
		d.Chunk().PreparedBytes += int64(len(soundFile))
		d.Load(webpFile{file, d.Chunk().SeekIndexes}, form, overhead)
	} else {
		d.Load(file, form, overhead)
	}
	return header.Orientation, nil
}

// wholeFile is an image in a format that cannot be decoded in part.
type wholeFile struct {
	format        *codec.Format
	options       codec.Options
	data          []byte
	pixels        picture.Format
	width, height int
	overhead      int
}

func (w wholeFile) Decode(r picture.Rect, alloc func(n int) []byte) (pixel.View, error) {
	defer collect(w.overhead)
	v := pixel.Dense(w.pixels, w.width, w.height, alloc(w.width*w.height*w.pixels.Size()))
	return v.Sub(r), w.format.Pixels(v.Data, w.data, v.Channels, w.options)
}

// collect frees what a decoder has left on Go's heap, if that is so much that the next image needs the room.
func collect(garbage int) {
	const much = 64 << 20
	if garbage >= much {
		debug.FreeOSMemory()
	}
}

func loadMask(d *picture.Draft, format *codec.Format, header codec.Header, options codec.Options) error {
	const widestID = 4
	overhead := format.DecodeOverhead(d.Encoded(), header)
	if err := d.Chunk().Reserve(int64(overhead + widestID*header.Width*header.Height)); err != nil {
		return err
	}
	defer collect(overhead)
	m, err := format.Decode(d.Encoded(), options)
	if err != nil {
		return err
	}
	width, height := m.Bounds().Dx(), m.Bounds().Dy()
	if codec.Wide(m) {
		codec.WideIDs(record.Elements[int32](newMask(d, record.Int32, width, height).Value()), m)
		return nil
	}
	return codec.IDs(newMask(d, record.Uint8, width, height).Data, m)
}

// newMask makes the draft a mask, for the caller to fill.
func newMask(d *picture.Draft, dtype record.DType, width, height int) picture.Image {
	m := d.New(picture.Format{DType: dtype, Channels: 1}, width, height)
	m.Role = record.Mask
	d.Start(m)
	return m
}
