package cedar

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
)

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

func paramName(field reflect.StructField) string {
	return strings.ToLower(wordStart.ReplaceAllString(field.Name, "${1}_$2"))
}

// describeParams reads P's fields. It panics on a bad tag, which shows when the plugin loads.
func describeParams[P any]() []op.Param {
	var params []op.Param
	for field := range reflect.TypeFor[P]().Fields() {
		if !field.IsExported() {
			continue
		}
		param := op.Param{Name: paramName(field), Type: paramType(field.Type), Doc: field.Tag.Get("doc"),
			Min: bound(field, "min"), Max: bound(field, "max")}
		if choices, ok := field.Tag.Lookup("choices"); ok {
			param.Choices = strings.Split(choices, ",")
		}
		switch text, ok := field.Tag.Lookup("default"); {
		case !ok:
			param.Required = field.Type.Kind() != reflect.Pointer
		case param.Type == op.String:
			param.Default = text
		case json.Unmarshal([]byte(text), &param.Default) != nil:
			panic(fmt.Sprintf("the default of parameter %s must be JSON, not %s", field.Name, text))
		}
		params = append(params, param)
	}
	return params
}

func paramType(t reflect.Type) op.ParamType {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Pointer:
		return paramType(t.Elem())
	case t.Kind() == reflect.Bool:
		return op.Bool
	case t.Kind() == reflect.String:
		return op.String
	case zero.CanInt() || zero.CanUint():
		return op.Int
	case zero.CanFloat():
		return op.Float
	case t.Kind() == reflect.Slice:
		lists := map[op.ParamType]op.ParamType{op.Int: op.Ints, op.Float: op.Floats, op.String: op.Strings}
		if list, ok := lists[paramType(t.Elem())]; ok {
			return list
		}
	}
	return op.Any
}

func bound(field reflect.StructField, tag string) *float64 {
	text, ok := field.Tag.Lookup(tag)
	if !ok {
		return nil
	}
	x, err := strconv.ParseFloat(text, 64)
	if err != nil {
		panic(fmt.Sprintf("the %s of parameter %s must be a number, not %s", tag, field.Name, text))
	}
	return &x
}

// parseParams fills a P from a JSON object that the engine has checked, and sets it up.
func parseParams[P any](raw []byte) (*P, error) {
	var values map[string]json.RawMessage
	if err := json.Unmarshal(raw, &values); err != nil {
		return nil, err
	}
	params := new(P)
	for field, target := range reflect.ValueOf(params).Elem().Fields() {
		if value, ok := values[paramName(field)]; ok && field.IsExported() {
			if err := json.Unmarshal(value, target.Addr().Interface()); err != nil {
				return nil, op.BadParam(paramName(field), "must fit a Go %s, and %s does not", field.Type, value)
			}
		}
	}
	if p, ok := any(params).(interface{ Setup() error }); ok {
		return params, p.Setup()
	}
	return params, nil
}
