package kube

import (
	"errors"
	"path/filepath"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/testenv"
)

// Namespace creates a namespace, unless it exists, in which pods can be created at once. Pods need the namespace's
// default ServiceAccount, so it creates that too. A controller would add it only later, and under APIOnly never.
func (c *Cluster) Namespace(t testing.TB, name string) {
	t.Helper()
	core := c.Client.CoreV1()

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := core.Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		must(t, "create namespace "+name, err)
	}

	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	_, err = core.ServiceAccounts(name).Create(t.Context(), account, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		must(t, "create the default ServiceAccount of "+name, err)
	}
}

// KubeconfigFor returns the path of a kubeconfig for a new ServiceAccount that has just these rules, cluster-wide.
// The rules are in force when it returns.
func (c *Cluster) KubeconfigFor(t testing.TB, rules ...rbacv1.PolicyRule) string {
	t.Helper()
	accounts := c.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{GenerateName: "limited-"}}
	account, err := accounts.Create(t.Context(), account, metav1.CreateOptions{})
	must(t, "create a ServiceAccount", err)

	c.grant(t, account, rules)
	if len(rules) > 0 {
		// The rules are in one ClusterRole, so once the first is in force, they all are.
		c.waitAllowed(t, "system:serviceaccount:"+account.Namespace+":"+account.Name, rules[0])
	}

	request := &authenticationv1.TokenRequest{}
	response, err := accounts.CreateToken(t.Context(), account.Name, request, metav1.CreateOptions{})
	must(t, "create a token", err)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, "write a kubeconfig", c.writeKubeconfig(path, response.Status.Token))
	return path
}

// grant creates a ClusterRole with the rules, and binds it to the account. Both objects take the account's name.
func (c *Cluster) grant(t testing.TB, account *corev1.ServiceAccount, rules []rbacv1.PolicyRule) {
	t.Helper()
	rbac := c.Client.RbacV1()
	meta := metav1.ObjectMeta{Name: account.Name}

	role := &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}
	_, err := rbac.ClusterRoles().Create(t.Context(), role, metav1.CreateOptions{})
	must(t, "create a ClusterRole", err)

	subject := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{subject},
	}
	_, err = rbac.ClusterRoleBindings().Create(t.Context(), binding, metav1.CreateOptions{})
	must(t, "create a ClusterRoleBinding", err)
}

// waitAllowed waits until the API server applies a rule to a user. Its authorizer reads roles from a cache, so a new
// role takes a moment.
func (c *Cluster) waitAllowed(t testing.TB, user string, rule rbacv1.PolicyRule) {
	t.Helper()
	reviews := c.Client.AuthorizationV1().SubjectAccessReviews()
	review := accessReview(user, rule)
	testenv.Eventually(t, "the rules of "+user+" to be in force", func() error {
		answer, err := reviews.Create(t.Context(), review, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		if !answer.Status.Allowed {
			return errors.New("not allowed")
		}
		return nil
	})
}

// accessReview asks whether a user may do the first thing that a rule allows.
func accessReview(user string, rule rbacv1.PolicyRule) *authorizationv1.SubjectAccessReview {
	review := &authorizationv1.SubjectAccessReview{}
	review.Spec.User = user
	if len(rule.NonResourceURLs) > 0 {
		review.Spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{
			Verb: rule.Verbs[0],
			Path: rule.NonResourceURLs[0],
		}
		return review
	}

	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb:     rule.Verbs[0],
		Group:    rule.APIGroups[0],
		Resource: rule.Resources[0],
	}
	if len(rule.ResourceNames) > 0 {
		review.Spec.ResourceAttributes.Name = rule.ResourceNames[0]
	}
	return review
}
