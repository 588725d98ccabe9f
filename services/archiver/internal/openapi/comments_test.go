package openapi

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const repositoryRoot = "../../../.."

// docComments has the doc comments of Go types and their fields, each as one line.
// Its keys are like "api.Task" and "api.Task.Cluster".
type docComments map[string]string

// readDocComments reads the packages in some of the repository's directories.
func readDocComments(t *testing.T, dirs ...string) docComments {
	comments := docComments{}
	for _, dir := range dirs {
		paths, err := filepath.Glob(filepath.Join(repositoryRoot, dir, "*.go"))
		must(t, err)
		for _, path := range paths {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
			must(t, err)
			comments.addFile(file)
		}
	}
	return comments
}

// addFile skips the types in a group, as in "type ( ... )", which share one comment.
func (c docComments) addFile(file *ast.File) {
	for _, decl := range file.Decls {
		typeDecl, ok := decl.(*ast.GenDecl)
		if !ok || typeDecl.Tok != token.TYPE || len(typeDecl.Specs) != 1 {
			continue
		}
		spec := typeDecl.Specs[0].(*ast.TypeSpec)
		typeName := file.Name.Name + "." + spec.Name.Name
		c[typeName] = plainText(typeDecl.Doc)

		structType, ok := spec.Type.(*ast.StructType)
		if !ok {
			continue
		}
		for _, field := range structType.Fields.List {
			for _, fieldName := range field.Names {
				c[typeName+"."+fieldName.Name] = plainText(field.Doc)
			}
		}
	}
}

// docLink matches a link in a doc comment, such as [Task] or [*events.Pod].
var docLink = regexp.MustCompile(`\[\*?([\w.]+)\]`)

// plainText joins a comment's lines, and removes the brackets of its links.
func plainText(comment *ast.CommentGroup) string {
	oneLine := strings.Join(strings.Fields(comment.Text()), " ")
	return docLink.ReplaceAllString(oneLine, "$1")
}
