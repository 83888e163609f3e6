//! Edits are drawn and compiled by the real lab. Needs JDK 11 or later.

use std::path::{Path, PathBuf};

use super::*;
use crate::jvm::Jars;
use crate::jvm::lab::{Compiler, Lab, TestJvm};

const METHOD: &str = "t/A.f(Ljava/lang/String;Ljava/util/List;Ljava/util/Map;I)Ljava/lang/Object;";
const IMPORTS: &str = "package t;\nimport java.util.*;";
const HEADER: &str = "class A {\n  static final String SPACE = \" +\";";

struct Java {
    compiler: Compiler,
    _home: tempfile::TempDir,
}

impl Java {
    fn start() -> Self {
        let home = tempfile::tempdir().unwrap();
        Jars::new(home.path()).build_lab(Path::new("javac")).unwrap();
        let jvm = TestJvm {
            java: "java".into(),
            class_path: Vec::new(),
            test_classes: PathBuf::new(),
            folder: PathBuf::new(),
            options: Vec::new(),
            variables: Vec::new(),
            source_roots: Vec::new(),
            encoding: "UTF-8".into(),
        };
        let compiler = Compiler::new(&Lab::new(home.path(), home.path()), &jvm, Path::new("A.java"));
        Self { compiler, _home: home }
    }

    /// The method with this body, all of whose statements count as executed.
    fn method(&self, body: &str) -> MethodSource {
        let source = class(IMPORTS, HEADER, body).into_bytes();
        assert_eq!(self.compiler.compile(&source).unwrap().err(), None, "{body}");
        let outline = self.compiler.outline(&source, METHOD).unwrap().unwrap_or_else(|| panic!("{body}"));
        let mut method = MethodSource::new(source, outline);
        method.executed = (0..method.statements.len()).collect();
        method
    }

    fn with_all_rewrites(&self, body: &str) -> String {
        let method = self.method(body);
        let patched =
            method.patched(&method.edits().into_iter().filter(|edit| edit.is_rewrite()).collect::<Patch>());
        let (error, text) =
            (self.compiler.compile(&patched).unwrap().err(), String::from_utf8(patched).unwrap());
        assert_eq!(error, None, "{text}");
        text
    }
}

fn class(imports: &str, header: &str, body: &str) -> String {
    let method = "Object f(String s, List<String> list, Map<String, Integer> map, int n) throws Exception";
    format!(
        "{imports}\n{header}\n  {method} {{\n{body}\n  }}\n  void a() {{}} void b() {{}} void check() {{}}\n}}\n"
    )
}

/// Each body before and after its rewrites.
const REWRITTEN: [(&str, &str); 12] = [
    (
        "for (String it : list) {\n  String wanted = s.trim();\n  if (it.equals(wanted)) a();\n}\nreturn n;",
        "String wanted = s.trim();\nfor (String it : list) {\n  if (it.equals(wanted)) a();\n}\nreturn n;",
    ),
    (
        "outer: while (n < 9) for (String it : list) n += it.indexOf(s.toUpperCase());\nreturn n;",
        "final String upperCase = s.toUpperCase();\nouter: while (n < 9) for (String it : list) n += it.indexOf(upperCase);\nreturn n;",
    ),
    (
        "String all = \"é\";\nfor (String it : list) { all += it + n; all = all + ',' + n; }\nreturn all;",
        "String all = \"é\";\nfinal StringBuilder allBuilder = new StringBuilder(all);\n\
         for (String it : list) { allBuilder.append(it + n); allBuilder.append(',').append(n); }\n\
         all = allBuilder.toString();\nreturn all;",
    ),
    (
        "if (!map.containsKey(s)) return 0;\nreturn map.get(s) * map.get(s);",
        "final Integer value = map.get(s);\nif (value == null) return 0;\nreturn value * value;",
    ),
    (
        "for (String key : map.keySet()) n += key.length() * map.get(key);\nreturn n;",
        "for (final Map.Entry<String, Integer> entry : map.entrySet()) n += entry.getKey().length() * entry.getValue();\nreturn n;",
    ),
    (
        "List<String> copy = new ArrayList<>();\nSet<String> set = new HashSet<>();\nfor (String it : list) { copy.add(it); set.add(it); }\nreturn copy;",
        "List<String> copy = new ArrayList<>(list.size());\nSet<String> set = new HashSet<>(list.size() * 4 / 3 + 1);\n\
         for (String it : list) { copy.add(it); set.add(it); }\nreturn copy;",
    ),
    (
        "Long sum = 0L;\nfor (Integer i = 0; i < n; i++) sum += i;\nreturn sum;",
        "long sum = 0L;\nfor (int i = 0; i < n; i++) sum += i;\nreturn sum;",
    ),
    (
        "boolean found = false;\nfor (int i = 0; i < n; i++) {\n  if (s.charAt(i) == 'x') {\n    found = true;\n  }\n}\nreturn found;",
        "boolean found = false;\nfor (int i = 0; i < n; i++) {\n  if (s.charAt(i) == 'x') {\n    found = true;\n    break;\n  }\n}\nreturn found;",
    ),
    ("return list.contains(s) && n > 0;", "return n > 0 && list.contains(s);"),
    ("return list.isEmpty()\n  || s == null;", "return s == null\n  || list.isEmpty();"),
    (
        "return s.replaceAll(SPACE, \"-\").replaceFirst(SPACE, s).split(SPACE, n);",
        "return F_PATTERN.split(F_PATTERN.matcher(F_PATTERN.matcher(s).replaceAll(\"-\")).replaceFirst(s), n);",
    ),
    (
        "return s.matches(SPACE) ^ java.util.regex.Pattern.matches(SPACE, s);",
        "return F_PATTERN.matcher(s).matches() ^ F_PATTERN.matcher(s).matches();",
    ),
];

/// Each is like one of the above, but a rewrite would change what it does, or gain nothing.
const LEFT_ALONE: [&str; 18] = [
    "for (String it : list) { n += it.indexOf(s.trim()); s = it; } return n;",
    "for (int i = 0; i < n; i++) list.add(list.get(0).trim()); return n;",
    "Iterator<String> all = list.iterator(); while (n > 0) n -= all.next().hashCode(); return n;",
    "for (String it : list) { List<String> one = new LinkedList<>(); one.add(it); n += one.hashCode(); } return n;",
    "String all = \"\"; for (String it : list) all += all.isEmpty() ? it : \",\" + it; return all;",
    "String all = \"\"; for (String it : list) all += it.toCharArray(); return all;",
    "String all = s; for (String it : list) all += it; return all;",
    "if (!map.containsKey(s)) map.put(s, 1); return map.get(s);",
    "return map != null && map.containsKey(s) ? map.get(s) : 0;",
    "for (String key : map.keySet()) map.put(key, map.get(key)); return n;",
    "List<Integer> all = new ArrayList<>(); for (int i = 0; i < n; i++) all.add(i); return all;",
    "Integer at = n; Long none = 0L; none = null; return Set.of(new ArrayList<>(map.values()).remove(at), none);",
    "boolean found = false; for (String it : list) { a(); if (it.isEmpty()) { found = true; } } return found;",
    "return !list.isEmpty() && 9 / n > 0 || list.contains(s) && s.length() > n;",
    "return s.split(\",\").length + s.split(\"\\\\.\").length;",
    "return s.matches(s + SPACE);",
    "return list.remove(s) && n > 0;",
    "for (String it : list) if (it.isEmpty()) throw new Exception(s.trim()); return n;",
];

/// Has most of the reasons for which a statement cannot be removed or moved.
const AWKWARD: &str = r"final int limit; int low, high = 9;
if (n < 0) { limit = 1; } else if (n == 0) { return null; } else { limit = 2; }
low = 0;
outer: for (int i = 0; i < limit; i++) {
  int j = i;
  while (true) { if (++j > high) { break; } if (j == n) { continue outer; } low += j; }
  list.forEach(it -> { if (it.isEmpty()) { return; } map.put(it, limit); });
}
for (int i = 0; i < 2; i++) { a(); }
try { b(); new java.io.StringReader(s).read(); } catch (java.io.IOException e) { s = e.toString(); }
switch (low) { case 1: return s; default: return high; }";

/// One test, since most of its cost is that of building and starting the lab.
#[test]
fn edits_compile_keep_the_layout_and_apply_only_where_they_should() {
    let java = Java::start();
    statement_edits_keep_the_layout(&java);
    statement_edits_compile(&java);
    rewrites_apply_only_where_they_should(&java);
}

fn statement_edits_keep_the_layout(java: &Java) {
    let body = |text: &str| format!("{text}|  check();|  return n;").replace('|', "\r\n");
    let mut method = java.method(&body("  a();|  if (n > 0) {|    b(); // é|  }"));
    let table: [(&[Edit], &str); 4] = [
        (&[Edit::Delete(0)], "  if (n > 0) {|    b(); // é|  }"),
        (&[Edit::Swap(0, 1)], "  if (n > 0) {|    b(); // é|  }|  a();"),
        (&[Edit::Replace { at: 1, with: 2 }, Edit::Delete(2)], "  a();|  b();"),
        (
            &[Edit::Copy { from: 1, before: 2 }],
            "  a();|  if (n > 0) {|    if (n > 0) {|      b(); // é|    }|    b(); // é|  }",
        ),
    ];
    for (patch, expected) in table {
        assert_eq!(
            String::from_utf8(method.patched(patch)).unwrap(),
            class(IMPORTS, HEADER, &body(expected))
        );
    }
    // Neither the check nor what no test executes is touched.
    method.executed = [0, 3].into();
    assert_eq!(
        method.edits(),
        [Edit::Delete(0), Edit::Copy { from: 0, before: 0 }, Edit::Copy { from: 0, before: 3 }]
    );
}

fn statement_edits_compile(java: &Java) {
    let method = java.method(AWKWARD);
    let edits = method.edits();
    assert!(edits.len() > 100, "{}", edits.len());
    // Every deletion, and a sample of the rest.
    for (_, edit) in
        edits.iter().enumerate().filter(|(index, edit)| matches!(edit, Edit::Delete(_)) || index % 4 == 0)
    {
        let error = java.compiler.compile(&method.patched(&[*edit])).unwrap().err();
        assert_eq!(error, None, "{:?}", method.describe(&[*edit]));
    }
}

fn rewrites_apply_only_where_they_should(java: &Java) {
    let imports = format!("{IMPORTS}\nimport java.util.regex.Pattern;");
    let header = format!("{HEADER}\n  private static final Pattern F_PATTERN = Pattern.compile(SPACE);");
    for (before, after) in REWRITTEN {
        let expected = if after.contains("F_PATTERN") {
            class(&imports, &header, after)
        } else {
            class(IMPORTS, HEADER, after)
        };
        assert_eq!(java.with_all_rewrites(before), expected);
    }
    for body in LEFT_ALONE {
        assert_eq!(java.with_all_rewrites(body), class(IMPORTS, HEADER, body));
    }
    let formatter = java.with_all_rewrites(
        r#"var isoDay = java.time.format.DateTimeFormatter.ofPattern("y"); return isoDay;"#,
    );
    assert!(
        formatter
            .contains("class A {\n  private static final DateTimeFormatter ISO_DAY_FORMATTER = java.time"),
        "{formatter}"
    );
}
