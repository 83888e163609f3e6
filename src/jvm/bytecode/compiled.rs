//! A class file, reduced to fingerprints and to the project's classes that it names.
//!
//! The fingerprints take constants by value, not by their index in the constant pool, and leave out debug data. So
//! editing one method changes only that method's fingerprint, and editing a comment changes none.

use std::sync::Arc;

use cafebabe::attributes::{Annotation, AnnotationElementValue, AttributeData, AttributeInfo};
use cafebabe::{ClassAccessFlags, ClassFile, FieldAccessFlags, MethodAccessFlags};

use super::body::{Body, Reach, may_keep_state};
use super::encoding::Encoder;
use super::names::{FindClass, Names, add, add_types};
use crate::domain::unit::Fingerprint;

#[derive(Default)]
pub struct CompiledClass {
    /// The fingerprint of everything but the methods' bodies. If the file cannot be parsed, this is the
    /// fingerprint of all its bytes.
    pub shape: Fingerprint,
    /// The fingerprint of the class file's version, the class's modifiers and the names of its supertypes.
    pub hierarchy: Fingerprint,
    pub is_parsed: bool,
    pub is_annotation: bool,
    pub supertypes: Names,
    /// The annotations on the class and its members, and the classes in their values.
    pub annotations: Names,
    /// The types of the class's fields, and of its methods' parameters and results.
    pub signatures: Names,
    pub nested: Names,
    /// The static fields that can hold something for a later test: all but final primitives and final strings.
    pub statics: Vec<String>,
    pub reaches: Vec<Reach>,
    /// Sorted by name.
    pub methods: Vec<Body>,
}

impl CompiledClass {
    pub(super) fn read(bytes: &[u8], find: FindClass<'_>) -> Self {
        match cafebabe::parse_class(bytes) {
            Ok(class) => Self::of(&class, bytes, find),
            Err(_) => Self { shape: Fingerprint::of(bytes), ..Self::default() },
        }
    }

    /// The fingerprint of what other source files can be compiled against: the shape, without the methods that
    /// only this file can call. A local or anonymous class has the default fingerprint. Returns `None` if the file
    /// cannot be parsed.
    pub fn interface(bytes: &[u8]) -> Option<Fingerprint> {
        let mut class = cafebabe::parse_class(bytes).ok()?;
        if class.attributes.iter().any(|it| matches!(it.data, AttributeData::EnclosingMethod { .. })) {
            return Some(Fingerprint::default());
        }
        // This attribute lists the anonymous classes too. `InnerClasses` has the members.
        class.attributes.retain(|it| !matches!(it.data, AttributeData::NestMembers(_)));
        let hidden = MethodAccessFlags::PRIVATE | MethodAccessFlags::SYNTHETIC;
        // Keep every annotated method, even a private one, because a plugin may index annotations.
        let is_annotated = |it: &AttributeInfo<'_>| it.name.contains("Annotations");
        class.methods.retain(|method| {
            method.attributes.iter().any(is_annotated)
                || !(method.access_flags.intersects(hidden) || method.name == "<clinit>")
        });
        Some(Self::of(&class, bytes, &|_| None).shape)
    }

    /// The classes that the JVM may load to verify this one, whichever of its methods run.
    pub fn verified_with(&self) -> impl Iterator<Item = &Arc<str>> {
        let in_bodies = self.methods.iter().flat_map(|body| body.classes.iter().chain(&body.member_types));
        self.signatures.iter().chain(in_bodies)
    }

    pub fn method(&self, name: &str) -> Option<&Body> {
        Some(&self.methods[self.methods.binary_search_by(|body| body.name.as_str().cmp(name)).ok()?])
    }

    fn of(class: &ClassFile<'_>, bytes: &[u8], find: FindClass<'_>) -> Self {
        let mut reader = ShapeReader {
            this_class: &class.this_class,
            find,
            encoder: Encoder::new(bytes),
            found: Self::default(),
        };
        reader.encoder.add(&class.major_version).add(&class.access_flags.bits());
        reader.encoder.add(&class.super_class).add(&class.interfaces);
        reader.found.hierarchy = reader.encoder.fingerprint();
        reader.found.supertypes =
            class.super_class.iter().chain(&class.interfaces).filter_map(|it| find(it)).collect();
        // Count extending a library's class as a use of the library. Calls to the inherited methods may name the
        // subclass, and so would not look like calls to the library.
        let extends_library = class.super_class.iter().any(|it| find(it).is_none() && may_keep_state(it));
        reader.found.reaches.extend(extends_library.then_some(Reach::Library));
        reader.visit_attributes(&class.attributes);
        for field in &class.fields {
            let (flags, descriptor) = (field.access_flags, field.descriptor.to_string());
            reader.visit_member(flags.bits(), &field.name, &descriptor, &field.attributes);
            let is_constant = flags.contains(FieldAccessFlags::FINAL)
                && (descriptor.len() == 1 || descriptor == "Ljava/lang/String;");
            if flags.contains(FieldAccessFlags::STATIC) && !is_constant {
                reader.found.statics.push(field.name.to_string());
            }
        }
        let bootstraps = class.attributes.iter().find_map(|attribute| match &attribute.data {
            AttributeData::BootstrapMethods(methods) => Some(methods.as_slice()),
            _ => None,
        });
        for method in &class.methods {
            let descriptor = method.descriptor.to_string();
            reader.visit_member(method.access_flags.bits(), &method.name, &descriptor, &method.attributes);
            reader
                .found
                .reaches
                .extend(method.access_flags.contains(MethodAccessFlags::NATIVE).then_some(Reach::Native));
            for attribute in &method.attributes {
                if let AttributeData::Code(code) = &attribute.data {
                    let name = format!("{}{descriptor}", method.name);
                    reader.found.methods.push(Body::read(name, code, bootstraps.unwrap_or_default(), find));
                }
            }
        }
        reader.found.methods.sort_by(|a, b| a.name.cmp(&b.name));
        let is_annotation = class.access_flags.contains(ClassAccessFlags::ANNOTATION);
        Self { shape: reader.encoder.fingerprint(), is_parsed: true, is_annotation, ..reader.found }
    }
}

/// Goes through a class's declarations, encoding each for the shape's fingerprint and noting in `found` what it
/// names.
struct ShapeReader<'a> {
    this_class: &'a str,
    find: FindClass<'a>,
    encoder: Encoder<'a>,
    found: CompiledClass,
}

impl ShapeReader<'_> {
    fn visit_member(&mut self, flags: u16, name: &str, descriptor: &str, attributes: &[AttributeInfo<'_>]) {
        self.encoder.tag(b'M').add(&flags).add(name).add(descriptor);
        add_types(&mut self.found.signatures, descriptor, self.find);
        self.visit_attributes(attributes);
    }

    fn visit_attributes(&mut self, attributes: &[AttributeInfo<'_>]) {
        let this_class = self.this_class;
        for attribute in attributes {
            match &attribute.data {
                AttributeData::Code(_)
                | AttributeData::BootstrapMethods(_)
                | AttributeData::SourceFile(_)
                | AttributeData::SourceDebugExtension(_) => continue,
                // This attribute also lists every nested class that some method happens to use. Only the class
                // itself and its members are part of its shape.
                AttributeData::InnerClasses(entries) => {
                    for entry in entries {
                        let is_member = entry.outer_class_info.as_deref() == Some(this_class);
                        if is_member || entry.inner_class_info == this_class {
                            self.encoder.tag(b'I').add(entry);
                        }
                        add(
                            &mut self.found.nested,
                            (self.find)(&entry.inner_class_info).filter(|_| is_member),
                        );
                    }
                    continue;
                }
                AttributeData::Signature(signature) => {
                    add_types(&mut self.found.signatures, signature, self.find);
                }
                AttributeData::RuntimeVisibleAnnotations(all) => {
                    self.visit_annotations(all);
                }
                AttributeData::RuntimeVisibleParameterAnnotations(parameters) => {
                    self.visit_annotations(parameters.iter().flat_map(|it| &it.annotations));
                }
                AttributeData::RuntimeVisibleTypeAnnotations(all) => {
                    self.visit_annotations(all.iter().map(|it| &it.annotation));
                }
                AttributeData::AnnotationDefault(value) => self.visit_value(value),
                _ => {}
            }
            self.encoder.tag(b'A').add(attribute);
        }
    }

    fn visit_annotations<'a, 'b: 'a>(&mut self, annotations: impl IntoIterator<Item = &'a Annotation<'b>>) {
        for annotation in annotations {
            let name = annotation.type_descriptor.to_string();
            if name.starts_with("Lorg/springframework/") && !self.found.reaches.contains(&Reach::Spring) {
                self.found.reaches.push(Reach::Spring);
            }
            add_types(&mut self.found.annotations, &name, self.find);
            for element in &annotation.elements {
                self.visit_value(&element.value);
            }
        }
    }

    fn visit_value(&mut self, value: &AnnotationElementValue<'_>) {
        let names = &mut self.found.annotations;
        match value {
            AnnotationElementValue::EnumConstant { type_name, .. } => {
                add_types(names, &type_name.to_string(), self.find);
            }
            AnnotationElementValue::ClassLiteral { class_name } => add_types(names, class_name, self.find),
            AnnotationElementValue::AnnotationValue(inner) => self.visit_annotations([inner]),
            AnnotationElementValue::ArrayValue(values) => {
                for value in values {
                    self.visit_value(value);
                }
            }
            _ => {}
        }
    }
}
