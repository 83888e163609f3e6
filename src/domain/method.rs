//! A Java method's name: the JVM's form, and the form that users read and type.

use std::fmt;
use std::sync::Arc;

/// Held in the JVM's form, `com/acme/Cart.total(ILjava/util/List;)J`, and displayed as `com.acme.Cart#total(int,
/// List)`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Method(pub Arc<str>);

/// Each entry is a descriptor letter followed by the type's name.
const PRIMITIVES: [&str; 8] = ["Bbyte", "Cchar", "Ddouble", "Ffloat", "Iint", "Jlong", "Sshort", "Zboolean"];

impl Method {
    pub fn class(&self) -> &str {
        self.0.split_once('.').unwrap_or_default().0
    }

    pub fn top_level_class(&self) -> &str {
        self.class().split('$').next().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.0[self.class().len()..].trim_start_matches('.').split('(').next().unwrap_or_default()
    }

    /// Whether `wanted` names this method. `wanted` has the form `pkg.Class#name`. It may omit leading parts of
    /// the package, and may add the parameters.
    pub fn matches_name(&self, wanted: &str) -> bool {
        let normalize =
            |text: &str| format!(".{}", text.replace(' ', "").replace('$', ".").replace("::", "#"));
        let (full_name, wanted) = (normalize(&self.to_string()), normalize(wanted));
        full_name.ends_with(&wanted)
            || full_name.split('(').next().is_some_and(|name| name.ends_with(&wanted))
    }

    fn parameters(&self) -> Vec<String> {
        let mut rest = self.0.split(['(', ')']).nth(1).unwrap_or_default();
        let mut types = Vec::new();
        while let Some(start) = rest.find(|c| c != '[') {
            let end = if rest[start..].starts_with('L') { rest.find(';').unwrap_or(start) } else { start };
            let primitive = PRIMITIVES.iter().find_map(|it| it.strip_prefix(&rest[start..=start]));
            let name = primitive.or_else(|| rest.get(start + 1..end)?.rsplit(['/', '$']).next());
            types.push(format!("{}{}", name.unwrap_or_default(), "[]".repeat(start)));
            rest = &rest[end + 1..];
        }
        types
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}({})", self.class().replace('/', "."), self.name(), self.parameters().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_method_is_named_as_its_author_would() {
        let method = Method("a/b/Cart$Line.total([[ILjava/util/Map$Entry;Z[LÉ;)J".into());
        assert_eq!(method.to_string(), "a.b.Cart$Line#total(int[][], Entry, boolean, É[])");
        for name in
            ["a.b.Cart$Line#total", "Cart.Line#total", "Line::total", "Line#total(int[][],Entry,boolean,É[])"]
        {
            assert!(method.matches_name(name), "{name}");
        }
        for name in ["ine#total", "Cart#total", "Line#total()", "Line#tot"] {
            assert!(!method.matches_name(name), "{name}");
        }
    }
}
