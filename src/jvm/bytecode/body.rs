//! A method's code, reduced to a fingerprint and to the classes, static fields and outside resources that it uses.

use std::sync::{Arc, LazyLock};

use cafebabe::attributes::{BootstrapMethodEntry, CodeData};
use cafebabe::bytecode::Opcode;
use cafebabe::constant_pool::{
    BootstrapArgument, LiteralConstant, Loadable, MemberRef, MethodHandle, NameAndType, ObjectArrayType,
    ReferenceKind,
};

use super::encoding::Encoder;
use super::names::{FindClass, Names, add, add_types};
use crate::domain::unit::Fingerprint;

#[derive(Default)]
pub struct Body {
    /// The method's name and descriptor, such as `total(I)J`.
    pub name: String,
    pub code: Fingerprint,
    /// The project's classes that the code names.
    pub classes: Names,
    /// The project's classes in the descriptors of the fields and methods that the code uses.
    pub member_types: Names,
    /// The static fields of the project's classes that the code reads, each as class and field name.
    pub reads: Vec<(Arc<str>, String)>,
    /// The static fields that the code writes, in the same form.
    pub writes: Vec<(Arc<str>, String)>,
    pub reaches: Vec<Reach>,
}

/// A way in which code can depend on something other than the project's classes that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Native,
    Process,
    Socket,
    Environment,
    /// A Spring annotation. Spring scans for classes that no code names.
    Spring,
    /// `JUnit`'s run-wide store, where extensions keep things for later classes.
    RootStore,
    /// A use of a library. One test class may leave data in the library's static fields, where the next test class
    /// finds it.
    Library,
}

/// Prefixes of the names of library classes that keep no state for later tests, one a line.
pub const STATELESS_PACKAGES: &str = include_str!("../../../java/agent/stateless-packages.txt");

/// Whether a library class may keep state for later tests. `class` is named with slashes.
pub(super) fn may_keep_state(class: &str) -> bool {
    static PREFIXES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let lines = STATELESS_PACKAGES.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        lines.map(|prefix| prefix.replace('.', "/")).collect()
    });
    !class.starts_with('[') && !PREFIXES.iter().any(|prefix| class.starts_with(prefix))
}

impl Reach {
    fn of_call(class: &str, method: &str) -> Option<Self> {
        Some(match (class, method) {
            ("java/lang/ProcessBuilder", _) | ("java/lang/Runtime", "exec") => Self::Process,
            ("java/net/Socket" | "java/nio/channels/SocketChannel" | "java/net/http/HttpClient", _)
            | ("java/net/URL", "openConnection") => Self::Socket,
            ("java/lang/System", "getenv") => Self::Environment,
            ("org/junit/jupiter/api/extension/ExtensionContext", "getRoot") => Self::RootStore,
            _ => return None,
        })
    }
}

impl Body {
    pub(super) fn read(
        name: String,
        code: &CodeData<'_>,
        bootstraps: &[BootstrapMethodEntry<'_>],
        find: FindClass<'_>,
    ) -> Self {
        BodyReader { find, bootstraps, encoder: Encoder::default(), found: Self { name, ..Self::default() } }
            .read(code)
    }
}

/// Goes through a method's instructions, encoding each for the fingerprint and noting in `found` what it uses.
struct BodyReader<'a> {
    find: FindClass<'a>,
    bootstraps: &'a [BootstrapMethodEntry<'a>],
    encoder: Encoder<'a>,
    found: Body,
}

impl BodyReader<'_> {
    fn read(mut self, code: &CodeData<'_>) -> Body {
        let opcodes = code.bytecode.as_ref().map_or(&[][..], |bytecode| &bytecode.opcodes);
        let ends = opcodes.iter().skip(1).map(|&(start, _)| start).chain([code.code.len()]);
        self.encoder.add(&opcodes.len());
        for ((start, opcode), end) in opcodes.iter().zip(ends) {
            self.encoder.tag(code.code[*start]);
            self.visit_operand(opcode, &code.code[start + 1..end]);
        }
        for handler in &code.exception_table {
            self.encoder.add(&handler.start_pc).add(&handler.end_pc).add(&handler.handler_pc);
            self.visit_class(handler.catch_type.as_deref().unwrap_or_default());
        }
        Body { code: self.encoder.fingerprint(), ..self.found }
    }

    /// Encodes an instruction's operand. If the operand points into the constant pool, the constant's value is
    /// encoded. Any other operand is encoded as its `raw` bytes.
    fn visit_operand(&mut self, opcode: &Opcode<'_>, raw: &[u8]) {
        match opcode {
            Opcode::Getstatic(field) => {
                self.visit_static_field(&field.class_name, &field.name_and_type, true);
            }
            Opcode::Putstatic(field) => {
                self.visit_static_field(&field.class_name, &field.name_and_type, false);
            }
            Opcode::Getfield(member)
            | Opcode::Putfield(member)
            | Opcode::Invokeinterface(member, _)
            | Opcode::Invokespecial(member)
            | Opcode::Invokestatic(member)
            | Opcode::Invokevirtual(member) => {
                let MemberRef { class_name, name_and_type } = member;
                self.visit_member(class_name, name_and_type);
            }
            Opcode::New(class) => self.visit_class(class),
            Opcode::Anewarray(class) | Opcode::Checkcast(class) | Opcode::Instanceof(class) => {
                self.visit_object_type(class);
            }
            Opcode::Multianewarray(class, dimensions) => {
                self.visit_object_type(class);
                self.encoder.add(dimensions);
            }
            Opcode::Invokedynamic(site) => self.visit_dynamic(site.attr_index, &site.name_and_type),
            Opcode::Ldc(constant) | Opcode::LdcW(constant) | Opcode::Ldc2W(constant) => match constant {
                Loadable::LiteralConstant(literal) => self.visit_literal(literal),
                Loadable::ClassInfo(class) | Loadable::MethodType(class) => self.visit_class(class),
                Loadable::MethodHandle(handle) => self.visit_handle(handle),
                Loadable::Dynamic(constant) => {
                    self.visit_dynamic(constant.attr_index, &constant.name_and_type);
                }
            },
            _ => {
                self.encoder.bytes(raw);
            }
        }
    }

    /// `name` is a class's name or a descriptor.
    fn visit_class(&mut self, name: &str) {
        self.encoder.tag(b'C').add(name);
        if name.contains(';') {
            add_types(&mut self.found.classes, name, self.find);
        } else {
            add(&mut self.found.classes, (self.find)(name));
        }
    }

    fn visit_object_type(&mut self, class: &ObjectArrayType<'_>) {
        match class {
            ObjectArrayType::BinaryName(name) => self.visit_class(name),
            ObjectArrayType::ArrayType(array) => self.visit_class(&array.to_string()),
        }
    }

    fn visit_member(&mut self, class: &str, member: &NameAndType<'_>) {
        self.visit_class(class);
        self.encoder.add(member);
        add_types(&mut self.found.member_types, &member.descriptor, self.find);
        self.found.reaches.extend(Reach::of_call(class, &member.name));
        if !self.found.reaches.contains(&Reach::Library)
            && (self.find)(class).is_none()
            && may_keep_state(class)
        {
            self.found.reaches.push(Reach::Library);
        }
    }

    fn visit_static_field(&mut self, class: &str, field: &NameAndType<'_>, reads: bool) {
        self.visit_member(class, field);
        let new = (self.find)(class).map(|class| (class, field.name.to_string()));
        let fields = if reads { &mut self.found.reads } else { &mut self.found.writes };
        let new = new.filter(|new| !fields.contains(new));
        fields.extend(new);
    }

    fn visit_literal(&mut self, literal: &LiteralConstant<'_>) {
        self.encoder.tag(b'L').add(literal);
        if let LiteralConstant::String(text) = literal {
            // The string may be the name of a class that is loaded by reflection.
            add(
                &mut self.found.classes,
                text.contains('.').then(|| (self.find)(&text.replace('.', "/"))).flatten(),
            );
        }
    }

    fn visit_handle(&mut self, handle: &MethodHandle<'_>) {
        self.encoder.tag(b'H').add(&handle.kind);
        match handle.kind {
            ReferenceKind::GetStatic | ReferenceKind::PutStatic => {
                self.visit_static_field(&handle.class_name, &handle.member_ref, true);
            }
            _ => self.visit_member(&handle.class_name, &handle.member_ref),
        }
    }

    fn visit_dynamic(&mut self, bootstrap: u16, site: &NameAndType<'_>) {
        self.encoder.tag(b'D').add(&site.name);
        self.visit_class(&site.descriptor);
        let Some(bootstrap) = self.bootstraps.get(usize::from(bootstrap)) else { return };
        self.visit_handle(&bootstrap.method);
        self.encoder.add(&bootstrap.arguments.len());
        for argument in &bootstrap.arguments {
            match argument {
                BootstrapArgument::LiteralConstant(literal) => self.visit_literal(literal),
                BootstrapArgument::ClassInfo(class) | BootstrapArgument::MethodType(class) => {
                    self.visit_class(class);
                }
                BootstrapArgument::MethodHandle(handle) => self.visit_handle(handle),
            }
        }
    }
}
