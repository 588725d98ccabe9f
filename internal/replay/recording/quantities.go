package recording

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// maxQuantityBytes is far more than the digits of any real amount.
const maxQuantityBytes = 1000

// hugeExponent matches a number whose exponent has more than three digits.
var hugeExponent = regexp.MustCompile(`^[-+]?[0-9.]*[eE][-+]?0*[1-9][0-9]{3,}$`)

// checkQuantities refuses an object with a quantity such as 1e-999999999, which Kubernetes's
// parser would take hours to round.
//
// Such text is harmless elsewhere, as in a label that holds a commit's id. To tell the two
// apart, this spoils it in fields, and sees whether they still decode into an empty object.
func checkQuantities(fields map[string]any, groupKind string) error {
	var costly []string
	spoilCostlyNumbers(fields, &costly)
	if len(costly) == 0 {
		return nil
	}

	text, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	err = json.Unmarshal(text, newTypedObject(groupKind))
	if errors.Is(err, resource.ErrFormatWrong) {
		return fmt.Errorf("a quantity such as %.40q is too large or too small", costly[0])
	}
	return err
}

// spoilCostlyNumbers replaces each costly number in a decoded JSON value by text that is no
// quantity, and adds the number to costly. It changes maps and slices in place.
func spoilCostlyNumbers(value any, costly *[]string) any {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			value[key] = spoilCostlyNumbers(member, costly)
		}
	case []any:
		for i, element := range value {
			value[i] = spoilCostlyNumbers(element, costly)
		}
	case string:
		if isCostlyNumber(strings.TrimSpace(value)) {
			*costly = append(*costly, value)
			return "?"
		}
	}
	return value
}

func isCostlyNumber(text string) bool {
	startsLikeNumber := text != "" && strings.ContainsRune("+-.0123456789eE", rune(text[0]))
	return startsLikeNumber && (len(text) > maxQuantityBytes || hugeExponent.MatchString(text))
}
