//! The output formats of each generation of Mac, and a stand-in that prints them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::units::{assert_joules, ms};

const APPLE_SILICON: &str = "<key>processor</key><dict>
    <key>clusters</key><array><dict><key>cpu_energy</key><integer>999</integer></dict></array>
    <key>cpu_energy</key><integer>250</integer><key>cpu_power</key><real>2499</real>
    <key>gpu_energy</key><integer>7000</integer><key>combined_power</key><real>72500</real>
    </dict>";

/// A sample of 100 ms.
fn document(body: &str) -> String {
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\">\n<dict>\n\
         <key>is_delta</key><true/>\n\
         <key>elapsed_ns</key><integer>100000000</integer>\n<key>kern_bootargs</key><string></string>\n\
         {body}\n</dict>\n</plist>"
    )
}

fn processor(key: &str, value: &str) -> String {
    document(&format!("<key>processor</key><dict><key>{key}</key><real>{value}</real></dict>"))
}

/// A sample of two seconds.
fn text(kind: &str, lines: &str) -> String {
    format!(
        "*** {kind} system activity (Tue Mar  3 10:00:00 2026 +0000) (2000.00ms elapsed) ***\n\n{lines}\n"
    )
}

fn total(output: &str) -> Option<Joules> {
    powermetrics_recording(output.as_bytes())
}

fn stand_in(script: &str, document: &str, timeout: Duration) -> Result<Powermetrics, Unavailable> {
    let mut command = Command::new("sh");
    command.args(["-c", script, "powermetrics", document]);
    Powermetrics::start(command, timeout)
}

const REPEAT: &str = r#"while printf '%s\n\0' "$1"; do sleep 0.1; done"#;

#[test]
fn only_the_cpu_total_and_the_elapsed_time_are_needed() {
    assert_joules(total(&document(APPLE_SILICON)), 0.25);
    assert_joules(total(&processor("cpu_power", "1500")), 0.15);
    assert_joules(total(&text("Sampled", "Clusters Total Power: 700 mW\nPackage Power: 900 mW")), 1.4);
}

#[test]
fn sub_channels_are_not_summed_with_their_roll_up() {
    let lines = "E-Cluster Power: 100 mW\nP0 CPU Power: 300 mW\nCPU Power: 400 mW\nGPU Power: 9 mW\n\
                 Combined Power (CPU + GPU + ANE): 409 mW";
    assert_joules(total(&text("Sampled", lines)), 0.8);
}

#[test]
fn an_intel_mac_is_read_in_its_own_words_and_units() {
    let line = "Intel energy model derived package power (CPUs+GT+SA): 6.25W";
    assert_joules(total(&text("Sampled", line)), 12.5);
    assert_joules(total(&processor("package_joules", "1.75")), 1.75);
}

#[test]
fn no_recognised_figure_means_unmeasured_not_zero() {
    assert_eq!(total(""), None);
    assert_eq!(total(&text("Sampled", "GPU Power: 12 mW")), None);
    for value in ["0", "-3", "nan", "inf", ""] {
        assert_eq!(total(&processor("cpu_energy", value)), None, "{value}");
    }
}

#[test]
fn a_summary_counts_only_when_there_is_nothing_else() {
    let (sample, summary) = (text("Sampled", "CPU Power: 1000 mW"), text("Summary", "CPU Power: 3000 mW"));
    assert_joules(total(&format!("{sample}{sample}{summary}")), 4.0);
    assert_joules(total(summary.trim_end()), 6.0);
}

#[test]
fn a_garbled_line_or_a_cut_document_costs_nothing_else() {
    let garbled = document(&format!("{APPLE_SILICON}<key>idle_ratio</key><real>0.9</key><<"));
    let cut = &garbled[..200];
    assert_joules(total(&format!("{cut}\0{garbled}\0{garbled}\0{cut}")), 0.5);
}

#[test]
fn a_sample_is_yielded_at_its_closing_tag_not_at_the_next_nul() {
    let document = document(APPLE_SILICON);
    let (last, start) = document.as_bytes().split_last().unwrap();
    let mut parser = Parser::default();
    assert!(start.chunks(7).all(|piece| parser.feed(piece).is_empty()));
    assert_eq!(
        parser.feed(&[*last]),
        [Sample { elapsed: ms(100), energy: Some(Joules(0.25)), summary: false }]
    );
}

#[test]
fn samples_are_placed_by_their_stated_length_but_cannot_drift_from_their_arrival() {
    let start = Instant::now();
    let mut timeline = Timeline::starting(start);
    let sample = Sample { elapsed: ms(100), energy: Some(Joules(1.0)), summary: false };
    let mut place =
        |arrived| timeline.place(sample, start + ms(arrived)).map(|at| (at.until - start, at.energy.0));
    assert_eq!(place(110), Some((ms(100), 1.0)));
    assert_eq!(place(195), Some((ms(195), 1.0)));
    assert_eq!(place(196), None);
    assert_eq!(place(900), Some((ms(850), 2.0)));
}

#[test]
fn zeros_between_slow_publications_join_the_sample_that_ends_them() {
    let start = Instant::now();
    let mut timeline = Timeline::starting(start);
    let samples = [0.0, 0.0, 9.0].map(|joules| Sample {
        elapsed: ms(700),
        energy: Some(Joules(joules)),
        summary: false,
    });
    let reports: Vec<_> = (1..)
        .zip(samples)
        .filter_map(|(nth, sample)| timeline.place(sample, start + ms(700 * nth)))
        .collect();
    assert_eq!(
        reports,
        [Report { from: start, until: start + ms(2100), energy: Joules(9.0), period: ms(2100) }]
    );
}

#[test]
fn a_virtual_machine_without_a_processor_section_is_refused_with_the_reason() {
    let refusal = stand_in(REPEAT, &document(""), METER_TIMEOUT).err().unwrap();
    assert_eq!(refusal.reason(), NO_CPU_ENERGY);
}

#[test]
fn a_powermetrics_that_prints_only_zeros_is_rejected() {
    let refusal = stand_in(REPEAT, &processor("cpu_energy", "0"), ms(300)).err().unwrap();
    assert!(refusal.reason().contains("no CPU energy"));
}

#[test]
fn a_refusal_by_sudo_is_quoted_and_the_cure_pins_the_arguments() {
    let refusal = stand_in("echo 'sudo: a password is required' >&2", "", METER_TIMEOUT).err().unwrap();
    assert_eq!(refusal.reason(), "powermetrics stopped: sudo: a password is required");
    assert!(
        refusal.cures()[1].contains("NOPASSWD: /usr/bin/powermetrics -s cpu_power -i 100 -f plist -b 1`")
    );
}

#[test]
fn a_stand_in_is_recorded_end_to_end_and_then_stopped() {
    let source = stand_in(REPEAT, &document(APPLE_SILICON), METER_TIMEOUT).unwrap();
    let reader_process = nix::unistd::Pid::from_raw(source.reader_process.id().cast_signed());
    let recorder = crate::Recorder::start(crate::Meter::simulated(source));
    recorder.end(recorder.begin(None));

    let recording = recorder.finish();
    let [(_, usage)] = recording.spans[..] else { panic!("{recording:?}") };
    assert!(usage.joules > Some(Joules(0.0)));
    assert_eq!(recording.fault, None);
    assert_eq!(nix::sys::signal::kill(reader_process, None), Err(nix::Error::ESRCH));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_output_never_panics_and_never_gives_nonsense(
        damage in prop::collection::vec(
            (any::<prop::sample::Index>(), 0..20_usize, "[-<>/&0-9e.\n\0]{0,12}", any::<u8>()),
            0..8,
        ),
    ) {
        let mut bytes = (text("Sampled", "CPU Power: 400 mW") + &document(APPLE_SILICON)).into_bytes();
        for (place, removed, inserted, byte) in damage {
            let start = place.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + removed), inserted.bytes().chain([byte]));
        }
        for output in [&bytes[..], &bytes[..120]] {
            let energy = powermetrics_recording(output);
            prop_assert!(energy.is_none_or(|energy| energy.0.is_finite() && energy.0 > 0.0));
        }
    }
}
