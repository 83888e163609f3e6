//! Reads forecasts from a file: either a table with the columns `time`, `intensity` and optionally `region`,
//! or a provider's saved JSON reply.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use csv::StringRecord;
use jiff::Timestamp;

use super::forecast::{Forecast, Point};
use super::reply;
use crate::domain::exit::UsageError;
use crate::domain::intensity::Intensity;

const MAX_BYTES: u64 = 16 << 20;

const EXPECTED_HEADER: &str =
    "a row must name the columns `time`, `intensity` and, if there are several, `region`";

pub fn read(file: &Path) -> Result<Vec<Forecast>, UsageError> {
    let mut bytes = Vec::new();
    let read = File::open(file).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    let forecasts = read.map_err(|error| error.to_string()).and_then(|size| {
        if size as u64 > MAX_BYTES {
            return Err("it is larger than 16 MB".to_owned());
        }
        parse(str::from_utf8(&bytes).map_err(|_| "it is not UTF-8; save it as \"CSV UTF-8\"")?)
    });
    forecasts.map_err(|error| UsageError(format!("cannot use the forecast {}: {error}", file.display())))
}

fn parse(text: &str) -> Result<Vec<Forecast>, String> {
    let text = text.trim_start_matches('\u{feff}');
    if !text.trim_start().starts_with(['{', '[']) {
        return b",;\t"
            .iter()
            .find_map(|&separator| parse_table(text, separator))
            .unwrap_or_else(|| Err(EXPECTED_HEADER.to_owned()));
    }
    let saved = serde_json::from_str(text).map_err(|error| error.to_string())?;
    match reply::points(&saved) {
        points if points.is_empty() => {
            Err("it holds no forecast of NESO, Electricity Maps or WattTime".to_owned())
        }
        points => Ok(vec![Forecast::new(reply::region(&saved), points)]),
    }
}

struct Columns {
    time: usize,
    intensity: usize,
    region: Option<usize>,
    count: usize,
}

/// Parses `text` as a table with the given `separator`. `None` if that gives no header row. Rows above the
/// header are skipped as titles.
fn parse_table(text: &str, separator: u8) -> Option<Result<Vec<Forecast>, String>> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    let mut rows = reader.from_reader(text.as_bytes()).into_records().flatten();
    let columns = rows.find_map(|row| {
        let column = |name: &str| row.iter().position(|title| title.eq_ignore_ascii_case(name));
        let (time, intensity, region) = (column("time")?, column("intensity")?, column("region"));
        Some(Columns { time, intensity, region, count: row.len() })
    })?;
    Some(forecasts(rows.filter(|row| row.iter().any(|cell| !cell.is_empty())), &columns))
}

/// One row of figures.
struct Row {
    /// The region in lower case, by which rows are grouped.
    region_key: Option<String>,
    region: Option<String>,
    point: Point,
    line: u64,
}

/// Groups the rows into one forecast for each region. Identical rows are allowed, but two different figures
/// for the same region and time are an error.
fn forecasts(
    records: impl Iterator<Item = StringRecord>,
    columns: &Columns,
) -> Result<Vec<Forecast>, String> {
    let mut rows = Vec::new();
    for record in records {
        let line = record.position().map_or(0, csv::Position::line);
        let region = columns.region.and_then(|column| record.get(column)).filter(|region| !region.is_empty());
        if columns.region.is_some() && region.is_none() {
            return Err(format!("line {line}: it has no region"));
        }
        let point = point(&record, columns).map_err(|error| format!("line {line}: {error}"))?;
        rows.push(Row {
            region_key: region.map(str::to_lowercase),
            region: region.map(str::to_owned),
            point,
            line,
        });
    }
    rows.sort_by(|a, b| (&a.region_key, a.point.0).cmp(&(&b.region_key, b.point.0)));
    rows.dedup_by(|a, b| a.region_key == b.region_key && a.point == b.point);
    let is_same_time = |a: &Row, b: &Row| a.region_key == b.region_key && a.point.0 == b.point.0;
    if let Some(pair) = rows.windows(2).find(|pair| is_same_time(&pair[0], &pair[1])) {
        return Err(format!("lines {} and {} give two figures for one time", pair[0].line, pair[1].line));
    }
    let regions = rows.chunk_by(|a, b| a.region_key == b.region_key);
    Ok(regions
        .map(|rows| Forecast::new(rows[0].region.clone(), rows.iter().map(|row| row.point).collect()))
        .collect())
}

fn point(row: &StringRecord, columns: &Columns) -> Result<Point, String> {
    if row.iter().skip(columns.count).any(|cell| !cell.is_empty()) {
        return Err("it has more cells than there are columns; write decimals with a point".to_owned());
    }
    let [time, figure] = [columns.time, columns.intensity].map(|column| row.get(column).unwrap_or_default());
    let time: Timestamp = time
        .parse()
        .map_err(|_| format!("`{time}` is not a time with its zone, such as 2027-01-31T22:00Z"))?;
    if figure.split_once(',').is_some_and(|(_, rest)| rest.len() == 3) {
        return Err(format!(
            "the comma in `{figure}` could mark decimals or thousands; use a point, or nothing"
        ));
    }
    Ok((time, (!figure.is_empty()).then(|| figure.replace(',', ".").parse::<Intensity>()).transpose()?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const CLEAN: &str = "time,intensity\n2027-01-01T00:00Z,300\n2027-01-01T01:00Z,120.5\n";

    #[test]
    fn a_table_as_spreadsheets_save_it_reads_like_a_clean_one() {
        let expected = format!("{:?}", parse(CLEAN).unwrap());
        for text in [
            "\u{feff}Time;Intensity\r\n2027-01-01T00:00Z;300\r\n2027-01-01T01:00Z;120,5\r\n;\r\n",
            "sep=,\nOur grid,\n\n\"intensity\", time ,note\n120.5, 2027-01-01 02:00:00+01:00\n300,2027-01-01T00:00Z,x",
            "time\tintensity\r2027-01-01T00:00Z\t300\r2027-01-01T01:00Z\t120.5\r2027-01-01T01:00Z\t120.5",
        ] {
            assert_eq!(format!("{:?}", parse(text).unwrap()), expected, "{text}");
        }
    }

    #[test]
    fn what_is_ambiguous_is_refused_with_its_line() {
        for (from, to, expected) in [
            ("00:00Z", "00:00", "line 2: `2027-01-01T00:00` is not a time with its zone"),
            ("120.5", "120,5", "line 3: it has more cells"),
            ("120.5", "\"1,205\"", "decimals or thousands"),
            ("120.5", "-3", "from 0 to 5000"),
            ("T01", "T00", "lines 2 and 3"),
            ("time", "when", "must name the columns"),
        ] {
            let error = parse(&CLEAN.replace(from, to)).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
        assert!(parse(&"[".repeat(100_000)).unwrap_err().contains("recursion limit"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_table_is_refused_or_gives_possible_figures(place in 0..CLEAN.len(), noise in r#"[-0-9,;"\n.eé]{0,6}"#) {
            let text = [&CLEAN[..place], &noise, &CLEAN[place + 1..]].concat();
            let hour = std::time::Duration::from_hours(1);
            for forecast in parse(&text).unwrap_or_default() {
                let best = forecast.cleanest("2027-01-01T00:00Z".parse().unwrap(), 9 * hour, hour);
                prop_assert!(best.is_none_or(|(_, mean)| Intensity::checked(mean.0).is_some()));
            }
        }
    }
}
