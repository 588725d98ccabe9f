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

// Namespace creates a namespace, unless it exists, in which pods can be created
// at once. They need its default ServiceAccount, which a controller would add
// only later, or under APIOnly never.
func (c *Cluster) Namespace(t testing.TB, name string) {
	t.Helper()
	core := c.Client.CoreV1()
	_, err := core.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		must(t, "create namespace "+name, err)
	}
	_, err = core.ServiceAccounts(name).Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		must(t, "create the default ServiceAccount of "+name, err)
	}
}

// KubeconfigFor returns the path of a kubeconfig for a new ServiceAccount that
// has just these rules, cluster-wide. They are in force when it returns.
func (c *Cluster) KubeconfigFor(t testing.TB, rules ...rbacv1.PolicyRule) string {
	t.Helper()
	const ns = metav1.NamespaceDefault
	ctx, create := t.Context(), metav1.CreateOptions{}
	accounts := c.Client.CoreV1().ServiceAccounts(ns)
	account, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{GenerateName: "limited-"}}, create)
	must(t, "create a ServiceAccount", err)

	meta := metav1.ObjectMeta{Name: account.Name}
	_, err = c.Client.RbacV1().ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}, create)
	must(t, "create a ClusterRole", err)
	_, err = c.Client.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: account.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: ns, Name: account.Name}},
	}, create)
	must(t, "create a ClusterRoleBinding", err)
	if len(rules) > 0 {
		c.waitAllowed(t, "system:serviceaccount:"+ns+":"+account.Name, rules[0])
	}

	token, err := accounts.CreateToken(ctx, account.Name, &authenticationv1.TokenRequest{}, create)
	must(t, "create a token", err)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, "write a kubeconfig", c.writeKubeconfig(path, token.Status.Token))
	return path
}

// waitAllowed waits for the authorizer, which reads roles from a cache.
func (c *Cluster) waitAllowed(t testing.TB, user string, rule rbacv1.PolicyRule) {
	t.Helper()
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user}}
	if len(rule.NonResourceURLs) > 0 {
		review.Spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Verb: rule.Verbs[0], Path: rule.NonResourceURLs[0]}
	} else {
		review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0]}
		if len(rule.ResourceNames) > 0 {
			review.Spec.ResourceAttributes.Name = rule.ResourceNames[0]
		}
	}
	testenv.Eventually(t, "the rules of "+user+" to be in force", func() error {
		answer, err := c.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), review, metav1.CreateOptions{})
		if err == nil && !answer.Status.Allowed {
			return errors.New("not allowed")
		}
		return err
	})
}
