//! Encodes the parts of a parsed class file as bytes, from which a fingerprint is taken.
//!
//! Different values never encode alike: every string and list starts with its length, and every enum variant with
//! a tag. Structs are destructured and enums matched in full, so that a field or variant that a new release of
//! `cafebabe` adds is a compile error here, and not a change that goes unnoticed.

use std::borrow::Cow;

use cafebabe::attributes::{
    Annotation, AnnotationElement, AnnotationElementValue, AttributeData, AttributeInfo, InnerClassEntry,
    MethodParameterEntry, ParameterAnnotation, RecordComponentEntry, TypeAnnotation,
    TypeAnnotationLocalVarTargetEntry, TypeAnnotationTarget, TypeAnnotationTargetPathEntry,
    TypeAnnotationTargetPathKind,
};
use cafebabe::constant_pool::{LiteralConstant, NameAndType, ReferenceKind};
use cafebabe::descriptors::{ClassName, FieldDescriptor};

use crate::domain::unit::Fingerprint;

#[derive(Default)]
pub struct Encoder<'a> {
    bytes: Vec<u8>,
    /// The whole class file. It is encoded in place of any attribute that is not encoded field by field.
    class_file: &'a [u8],
}

impl<'a> Encoder<'a> {
    pub fn new(class_file: &'a [u8]) -> Self {
        Self { bytes: Vec::new(), class_file }
    }

    pub fn add(&mut self, value: &(impl Encode + ?Sized)) -> &mut Self {
        value.encode(self);
        self
    }

    /// Adds a byte that says what kind of value follows.
    pub fn tag(&mut self, tag: u8) -> &mut Self {
        self.bytes.push(tag);
        self
    }

    /// Adds the length of `bytes`, and then the bytes themselves.
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.add(&bytes.len()).bytes.extend(bytes);
        self
    }

    /// The fingerprint of all that has been added so far.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.bytes)
    }
}

pub trait Encode {
    fn encode(&self, out: &mut Encoder<'_>);
}

/// Encodes each number as its bits. That includes floats, so `0.0` differs from `-0.0` and one NaN from another.
macro_rules! encode_numbers {
    ($($number:ty),*) => {$(
        impl Encode for $number {
            fn encode(&self, out: &mut Encoder<'_>) {
                out.bytes.extend(self.to_le_bytes());
            }
        }
    )*};
}

encode_numbers!(u8, u16, usize, i32, i64, f32, f64);

impl Encode for str {
    fn encode(&self, out: &mut Encoder<'_>) {
        out.bytes(self.as_bytes());
    }
}

impl Encode for Cow<'_, str> {
    fn encode(&self, out: &mut Encoder<'_>) {
        out.bytes(self.as_bytes());
    }
}

impl Encode for ClassName<'_> {
    fn encode(&self, out: &mut Encoder<'_>) {
        out.bytes(self.as_bytes());
    }
}

impl Encode for FieldDescriptor<'_> {
    fn encode(&self, out: &mut Encoder<'_>) {
        // The descriptor as the JVM specification spells it, such as `[Ljava/lang/String;`.
        out.add(self.to_string().as_str());
    }
}

impl<T: Encode> Encode for Option<T> {
    fn encode(&self, out: &mut Encoder<'_>) {
        match self {
            None => out.tag(0),
            Some(value) => out.tag(1).add(value),
        };
    }
}

impl<T: Encode> Encode for Vec<T> {
    fn encode(&self, out: &mut Encoder<'_>) {
        out.add(&self.len());
        for item in self {
            out.add(item);
        }
    }
}

impl Encode for NameAndType<'_> {
    fn encode(&self, out: &mut Encoder<'_>) {
        let Self { name, descriptor } = self;
        out.add(name).add(descriptor);
    }
}

impl Encode for LiteralConstant<'_> {
    fn encode(&self, out: &mut Encoder<'_>) {
        match self {
            Self::Integer(value) => out.tag(b'I').add(value),
            Self::Float(value) => out.tag(b'F').add(value),
            Self::Long(value) => out.tag(b'J').add(value),
            Self::Double(value) => out.tag(b'D').add(value),
            Self::String(text) => out.tag(b's').add(text),
            Self::StringBytes(bytes) => out.tag(b'b').bytes(bytes),
        };
    }
}

impl Encode for ReferenceKind {
    fn encode(&self, out: &mut Encoder<'_>) {
        out.tag(match self {
            Self::GetField => 1,
            Self::GetStatic => 2,
            Self::PutField => 3,
            Self::PutStatic => 4,
            Self::InvokeVirtual => 5,
            Self::InvokeStatic => 6,
            Self::InvokeSpecial => 7,
            Self::NewInvokeSpecial => 8,
            Self::InvokeInterface => 9,
        });
    }
}

impl Encode for AttributeInfo<'_> {
    fn encode(&self, out: &mut Encoder<'_>) {
        use AttributeData as Data;
        let Self { name, data } = self;
        // Add the name in place of a tag, since the name determines the variant.
        out.add(name);
        match data {
            Data::Synthetic | Data::Deprecated => out,
            Data::ConstantValue(value) => out.add(value),
            Data::Signature(text)
            | Data::SourceFile(text)
            | Data::SourceDebugExtension(text)
            | Data::ModuleMainClass(text)
            | Data::NestHost(text) => out.add(text),
            Data::Exceptions(names)
            | Data::ModulePackages(names)
            | Data::NestMembers(names)
            | Data::PermittedSubclasses(names) => out.add(names),
            Data::InnerClasses(entries) => out.add(entries),
            Data::EnclosingMethod { class_name, method } => out.add(class_name).add(method),
            Data::RuntimeVisibleAnnotations(all) | Data::RuntimeInvisibleAnnotations(all) => out.add(all),
            Data::RuntimeVisibleParameterAnnotations(all)
            | Data::RuntimeInvisibleParameterAnnotations(all) => out.add(all),
            Data::RuntimeVisibleTypeAnnotations(all) | Data::RuntimeInvisibleTypeAnnotations(all) => {
                out.add(all)
            }
            Data::AnnotationDefault(value) => out.add(value),
            Data::MethodParameters(parameters) => out.add(parameters),
            Data::Record(components) => out.add(components),
            // Encode the whole class file for these attributes. An unknown attribute may point into the constant
            // pool, so any change to the file may change its meaning. `Module` is nearly all that
            // `module-info.class` holds. The other attributes describe code, which `Body` encodes, so they reach
            // this arm only if a file has them in an unusual place.
            Data::Other(_)
            | Data::Module(_)
            | Data::Code(_)
            | Data::BootstrapMethods(_)
            | Data::StackMapTable(_)
            | Data::LineNumberTable(_)
            | Data::LocalVariableTable(_)
            | Data::LocalVariableTypeTable(_) => out.bytes(out.class_file),
        };
    }
}

impl Encode for InnerClassEntry<'_> {
    fn encode(&self, out: &mut Encoder<'_>) {
        let Self { inner_class_info, outer_class_info, inner_name, access_flags } = self;
        out.add(inner_class_info).add(outer_class_info).add(inner_name).add(&access_flags.bits());
    }
}

impl Encode for MethodParameterEntry<'_> {
    fn encode(&self, out: &mut Encoder<'_>) {
        let Self { name, access_flags } = self;
        out.add(name).add(&access_flags.bits());
    }
}

impl Encode for RecordComponentEntry<'_> {
    fn encode(&self, out: &mut Encoder<'_>) {
        let Self { name, descriptor, attributes } = self;
        out.add(name).add(descriptor).add(attributes);
    }
}

impl Encode for Annotation<'_> {
    fn encode(&self, out: &mut Encoder<'_>) {
        let Self { type_descriptor, elements } = self;
        out.add(type_descriptor).add(elements);
    }
}

impl Encode for AnnotationElement<'_> {
    fn encode(&self, out: &mut Encoder<'_>) {
        let Self { name, value } = self;
        out.add(name).add(value);
    }
}

impl Encode for AnnotationElementValue<'_> {
    fn encode(&self, out: &mut Encoder<'_>) {
        match self {
            Self::ByteConstant(value) => out.tag(b'B').add(value),
            Self::CharConstant(value) => out.tag(b'C').add(value),
            Self::DoubleConstant(value) => out.tag(b'D').add(value),
            Self::FloatConstant(value) => out.tag(b'F').add(value),
            Self::IntConstant(value) => out.tag(b'I').add(value),
            Self::LongConstant(value) => out.tag(b'J').add(value),
            Self::ShortConstant(value) => out.tag(b'S').add(value),
            Self::BooleanConstant(value) => out.tag(b'Z').add(value),
            Self::StringConstant(text) => out.tag(b's').add(text),
            Self::EnumConstant { type_name, const_name } => out.tag(b'e').add(type_name).add(const_name),
            Self::ClassLiteral { class_name } => out.tag(b'c').add(class_name),
            Self::AnnotationValue(annotation) => out.tag(b'@').add(annotation),
            Self::ArrayValue(values) => out.tag(b'[').add(values),
        };
    }
}

impl Encode for ParameterAnnotation<'_> {
    fn encode(&self, out: &mut Encoder<'_>) {
        let Self { annotations } = self;
        out.add(annotations);
    }
}

impl Encode for TypeAnnotation<'_> {
    fn encode(&self, out: &mut Encoder<'_>) {
        let Self { target_type, target_path, annotation } = self;
        out.add(target_type).add(target_path).add(annotation);
    }
}

impl Encode for TypeAnnotationTarget {
    fn encode(&self, out: &mut Encoder<'_>) {
        match self {
            Self::TypeParameter { index } => out.tag(0).add(index),
            Self::Supertype { index } => out.tag(1).add(index),
            Self::TypeParameterBound { type_parameter_index, bound_index } => {
                out.tag(2).add(type_parameter_index).add(bound_index)
            }
            Self::Empty => out.tag(3),
            Self::FormalParameter { index } => out.tag(4).add(index),
            Self::Throws { index } => out.tag(5).add(index),
            Self::LocalVar(ranges) => out.tag(6).add(ranges),
            Self::Catch { exception_table_index } => out.tag(7).add(exception_table_index),
            Self::Offset { offset } => out.tag(8).add(offset),
            Self::TypeArgument { offset, type_argument_index } => {
                out.tag(9).add(offset).add(type_argument_index)
            }
        };
    }
}

impl Encode for TypeAnnotationLocalVarTargetEntry {
    fn encode(&self, out: &mut Encoder<'_>) {
        let Self { start_pc, length, index } = self;
        out.add(start_pc).add(length).add(index);
    }
}

impl Encode for TypeAnnotationTargetPathEntry {
    fn encode(&self, out: &mut Encoder<'_>) {
        let Self { path_kind, argument_index } = self;
        let kind = match path_kind {
            TypeAnnotationTargetPathKind::DeeperArray => 0,
            TypeAnnotationTargetPathKind::DeeperNested => 1,
            TypeAnnotationTargetPathKind::WildcardTypeArgument => 2,
            TypeAnnotationTargetPathKind::TypeArgument => 3,
        };
        out.tag(kind).add(argument_index);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn values_that_look_alike_encode_differently() {
        use AnnotationElementValue::{ArrayValue, FloatConstant, IntConstant, ShortConstant, StringConstant};
        let strings = |texts: [&'static str; 2]| ArrayValue(texts.map(|it| StringConstant(it.into())).into());
        let values = [
            IntConstant(0),
            ShortConstant(0),
            FloatConstant(0.0),
            FloatConstant(-0.0),
            FloatConstant(f32::from_bits(0x7FC0_0000)),
            FloatConstant(f32::from_bits(0x7FC0_0001)),
            strings(["as", "b"]),
            strings(["a", "sb"]),
            ArrayValue(vec![ArrayValue(vec![]), IntConstant(0)]),
            ArrayValue(vec![ArrayValue(vec![IntConstant(0)])]),
        ];
        let distinct: HashSet<_> = values.iter().map(|it| Encoder::default().add(it).fingerprint()).collect();
        assert_eq!(distinct.len(), values.len());
    }

    #[test]
    fn only_an_unknown_attribute_depends_on_the_whole_class_file() {
        let depends_on_file = |data| {
            let attribute = AttributeInfo { name: "Name".into(), data };
            Encoder::new(b"one").add(&attribute).fingerprint()
                != Encoder::new(b"two").add(&attribute).fingerprint()
        };
        assert!(depends_on_file(AttributeData::Other(&[0, 7])));
        assert!(!depends_on_file(AttributeData::Signature("TT;".into())));
    }
}
