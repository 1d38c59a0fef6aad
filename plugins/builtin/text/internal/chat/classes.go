package chat

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/model"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/normalize"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/split"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/tokenizer"
)

// class is one of transformers' tokenizer classes. Since version 5, most take only the vocabulary and the
// post-processor from tokenizer.json and build the rest themselves, which can change the ids: SmolLM2's file splits
// off digits, and its class does not.
type class struct {
	// specials has the tokens that apply unless the config states them.
	specials map[string]string
	rebuild  func(f *tokenizer.File, config settings)
	// types lists the model types that have this class.
	types string
	// plainSpecials says that special tokens lose their options, such as lstrip.
	plainSpecials bool
	// unknown marks a class that is not described here. Its file is taken as it is.
	unknown bool
}

const (
	genericClass = "TokenizersBackend"
	endOfText    = "<|endoftext|>"
	qwen2Pattern = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	qwen3Pattern = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

var qwenSpecials = map[string]string{"unk_token": endOfText, "eos_token": endOfText, "pad_token": endOfText}

var classes = map[string]class{
	genericClass: {
		types: `arctic aria chatlm ernie4_5 ernie4_5_moe flex_olmo fuyu glm glm4 glm4_moe glm4_moe_lite glm4v glm4v_moe gpt_bigcode granite
			granitemoe granitemoehybrid granitemoeshared h2ovl_chat hyperclovax hyperclovax_vlm internlm2 internlm3 iquestcoder jamba kimi_k25
			kimi_linear llava llava_next mimo_v2_flash minicpm3 minicpmv minicpmv4_6 minicpmv4_7 minimax_m2 ministral ministral3 mistral mistral3
			mistral_large4 mixtral molmo molmo2 nemotron olmo2 olmo3 olmo_hybrid persimmon phi3 phi3_v phimoe pixtral smolvlm stablelm step3_vl
			vipllava voxtral`,
	},
	"GPT2Tokenizer": {
		specials: map[string]string{"unk_token": endOfText, "bos_token": endOfText, "eos_token": endOfText},
		rebuild:  byteLevel(nil),
		types:    "codegen dbrx emu3 gpt2 gpt_neo gptj jais2 opt phi starcoder2",
	},
	"GPTNeoXTokenizer": {
		specials: map[string]string{"unk_token": endOfText, "bos_token": endOfText, "eos_token": endOfText, "pad_token": "<|padding|>"},
		rebuild:  neoX,
		types:    "falcon_mamba gpt_neox mamba mamba2 mpt olmo olmoe rwkv xlstm",
	},
	"Qwen2Tokenizer": {
		specials:      qwenSpecials,
		rebuild:       byteLevel(nfc, splitBy(qwen2Pattern)),
		plainSpecials: true,
		types: `internvl qwen2 qwen2_5_omni qwen2_5_vl qwen2_audio qwen2_moe qwen2_vl qwen3 qwen3_moe qwen3_next qwen3_omni_moe qwen3_vl
			qwen3_vl_moe`,
	},
	"Qwen3_5Tokenizer": {
		specials: qwenSpecials,
		rebuild:  byteLevel(nfc, splitBy(qwen3Pattern)),
		types:    "qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen3_5_text qwen4 qwen4_exp qwen4_moe qwen4_moe_text qwen4_text",
	},
	"CohereTokenizer": {
		specials: map[string]string{
			"unk_token": "<UNK>", "bos_token": "<BOS_TOKEN>", "eos_token": "<|END_OF_TURN_TOKEN|>", "pad_token": "<PAD>",
			"cls_token": "<CLS>", "sep_token": "<SEP>", "mask_token": "<MASK_TOKEN>",
		},
		rebuild: byteLevel(nfc, split.Config{Type: "Digits", Individual: true}),
		types:   "aya_vision cohere cohere2",
	},
	"LlamaTokenizer": {
		specials: map[string]string{"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"},
		rebuild:  llama,
		types:    "idefics idefics2",
	},
	"GemmaTokenizer": {
		specials: map[string]string{"unk_token": "<unk>", "bos_token": "<bos>", "eos_token": "<eos>", "pad_token": "<pad>", "mask_token": "<mask>"},
		rebuild:  gemma,
		types:    "diffusion_gemma gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text recurrent_gemma shieldgemma2 t5gemma",
	},
}

// overruledTypes are those whose own class holds, whichever the config names.
var overruledTypes = []string{"qwen2", "qwen3_5", "qwen3_5_moe", "qwen3_5_moe_text", "qwen4_exp"}

// classOf chooses as AutoTokenizer does, without remote code.
func classOf(config, modelConfig settings, f *tokenizer.File) class {
	modelType, ofType := setting[string](modelConfig, "model_type"), ""
	for name, c := range classes {
		if slices.Contains(strings.Fields(c.types), modelType) {
			ofType = name
		}
	}
	named := cmp.Or(setting[string](config, "tokenizer_class"), setting[string](modelConfig, "tokenizer_class"))
	name := strings.TrimSuffix(cmp.Or(named, ofType, genericClass), "Fast")
	if config["auto_map"] == nil && (ofType == genericClass || slices.Contains(overruledTypes, modelType)) {
		name = ofType
	}
	if name == "PreTrainedTokenizer" || name == "LlamaTokenizer" && isByteLevel(f.PreTokenizer) {
		name = genericClass
	}
	if c, ok := classes[name]; ok {
		return c
	}
	return class{unknown: true}
}

func isByteLevel(c *split.Config) bool {
	return c != nil && (c.Type == "ByteLevel" || slices.ContainsFunc(c.Pretokenizers, func(part split.Config) bool { return isByteLevel(&part) }))
}

var nfc = &normalize.Config{Type: "NFC"}

func splitBy(pattern string) split.Config {
	c := split.Config{Type: "Split", Behavior: "Isolated"}
	c.Pattern.Regex = pattern
	return c
}

func plainBPE(f *tokenizer.File) {
	f.Model = &model.Config{Type: "BPE", Vocab: f.Model.Vocab, Merges: f.Model.Merges}
}

func byteLevel(normalizer *normalize.Config, before ...split.Config) func(*tokenizer.File, settings) {
	return func(f *tokenizer.File, config settings) {
		plainBPE(f)
		useRegex := len(before) == 0 || before[0].Type != "Split"
		last := split.Config{Type: "ByteLevel", AddPrefixSpace: new(setting[bool](config, "add_prefix_space")), UseRegex: &useRegex}
		f.Normalizer, f.PreTokenizer = normalizer, &split.Config{Type: "Sequence", Pretokenizers: append(slices.Clone(before), last)}
	}
}

func neoX(f *tokenizer.File, config settings) {
	byteLevel(nfc)(f, config)
	f.PostProcessor = nil
}

func llama(f *tokenizer.File, config settings) {
	plainBPE(f)
	f.Model.FuseUnk, f.Model.ByteFallback = true, true
	scheme := "first"
	if adds := setting[*bool](config, "add_prefix_space"); adds != nil && !*adds {
		scheme = "never"
	} else if setting[bool](config, "legacy") {
		scheme = "always"
	}
	f.Normalizer = nil
	f.PreTokenizer = &split.Config{Type: "Metaspace", Replacement: model.SpaceMark, PrependScheme: scheme, Split: new(false)}
}

func gemma(f *tokenizer.File, config settings) {
	plainBPE(f)
	f.Model.FuseUnk, f.Model.ByteFallback = true, true
	f.Model.UnkToken = new(cmp.Or(parseToken(config["unk_token"], true).Content, "<unk>"))
	f.Normalizer, f.PreTokenizer = &normalize.Config{Type: "Replace", Content: model.SpaceMark}, nil
	f.Normalizer.Pattern.String = " "
}
