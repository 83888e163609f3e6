//! The queries that `greentest report` needs besides the profiles. This file also saves and loads the result of
//! `greentest hotspots`.

use std::collections::HashMap;

use anyhow::Result;
use meters::{Joules, Kind};
use rusqlite::{OptionalExtension, Row, params};

use super::{ProfileConditions, Store, load};
use crate::domain::history::{PastRun, RawSample, RunId};
use crate::domain::hotspot::Hotspots;
use crate::domain::unit::UnitId;

impl Store {
    /// The scopes that have samples, the most recently used first.
    pub fn scopes(&self) -> Result<Vec<ProfileConditions>> {
        let mut scopes = self.connection.prepare(
            "SELECT machine, meter, mode, isolated FROM profile JOIN sample ON profile = id
             GROUP BY machine, meter, mode, isolated ORDER BY max(run) DESC",
        )?;
        let read = |row: &Row<'_>| {
            let (machine, name, mode, isolated) =
                (row.get(0)?, row.get::<_, String>(1)?, row.get(2)?, row.get(3)?);
            let meter = Kind::ALL.iter().copied().find(|kind| kind.name() == name);
            Ok(meter.map(|meter| ProfileConditions { machine, meter, mode, isolated }))
        };
        Ok(scopes.query_map([], read)?.filter_map(Result::transpose).collect::<Result<_, _>>()?)
    }

    /// The finished runs with the scope's meter and mode, on any machine, oldest first.
    pub fn past_runs(&self) -> Result<Vec<PastRun>> {
        let mut runs = self.connection.prepare(
            "SELECT id, verdict, measuring, extent NOT NULL, joules, test_joules, spent_joules, baseline_joules,
                 count(*) FILTER (WHERE attempts > 0), count(*) FILTER (WHERE outcome = 'unaffected')
                     + coalesce((SELECT count FROM common_outcome WHERE run = id AND outcome = 'unaffected'), 0),
                 machine, comparison
             FROM run LEFT JOIN unit_outcome ON run = id
             WHERE verdict NOT NULL AND meter = ? AND mode = ? AND isolated = ? GROUP BY id ORDER BY id",
        )?;
        let read = |row: &Row<'_>| {
            let joules = |column: usize| row.get::<_, Option<f64>>(column).map(|joules| joules.map(Joules));
            Ok(PastRun {
                id: RunId(row.get(0)?),
                verdict: row.get(1)?,
                is_measurement: row.get(2)?,
                is_full: row.get(3)?,
                joules: joules(4)?,
                test_joules: joules(5)?,
                spent_joules: joules(6)?,
                full_run_joules: joules(7)?,
                ran: row.get(8)?,
                unaffected: row.get(9)?,
                compared: load::compared_run(row)?,
            })
        };
        let ProfileConditions { meter, mode, isolated, .. } = &self.scope;
        Ok(runs.query_map(params![meter.name(), mode, isolated], read)?.collect::<Result<_, _>>()?)
    }

    /// For each unit, how it ended when it last ran, and in how many runs it was flaky.
    pub fn last_outcomes(&self) -> Result<HashMap<UnitId, (String, u32)>> {
        // With `max()`, SQLite takes the unaggregated column `outcome` from the row that has the maximum.
        let mut outcomes = self.connection.prepare(
            "SELECT unit, outcome, sum(outcome = 'flaky'), max(run) FROM unit_outcome JOIN run ON id = run
             WHERE attempts > 0 AND mode = ? GROUP BY unit",
        )?;
        let read = |row: &Row<'_>| Ok((UnitId::new(row.get::<_, String>(0)?), (row.get(1)?, row.get(2)?)));
        Ok(outcomes.query_map([&self.scope.mode], read)?.collect::<Result<_, _>>()?)
    }

    /// Calls `take` with each sample that has the scope's meter and mode, from any machine, oldest first.
    pub fn each_sample(&self, mut take: impl FnMut(RawSample) -> Result<()>) -> Result<()> {
        let mut samples = self.connection.prepare(
            "SELECT * FROM sample JOIN profile ON id = profile WHERE meter = ? AND mode = ? AND isolated = ?
             ORDER BY run, number",
        )?;
        let ProfileConditions { meter, mode, isolated, .. } = &self.scope;
        let mut rows = samples.query(params![meter.name(), mode, isolated])?;
        while let Some(row) = rows.next()? {
            take(RawSample {
                run: RunId(row.get("run")?),
                machine: row.get("machine")?,
                kind: row.get("kind")?,
                name: row.get("name")?,
                joules: Joules(row.get("joules")?),
                meter_joules: row.get::<_, Option<f64>>("meter_joules")?.map(Joules),
                cpu_seconds: row.get("cpu_seconds")?,
                seconds: row.get("seconds")?,
                cold: row.get("cold")?,
                failed: row.get("failed")?,
                apportioned: row.get("apportioned")?,
            })?;
        }
        Ok(())
    }

    pub fn hotspots(&self) -> Result<Option<Hotspots>> {
        let query = "SELECT methods FROM hotspots WHERE mode = ?";
        let text: Option<String> =
            self.connection.query_one(query, [&self.scope.mode], |row| row.get(0)).optional()?;
        Ok(text.map(|text| serde_json::from_str(&text)).transpose()?)
    }

    pub fn save_hotspots(&self, hotspots: &Hotspots) -> Result<()> {
        let row = params![self.scope.mode, RunId::at(hotspots.time).0, serde_json::to_string(hotspots)?];
        Ok(self.connection.execute("INSERT OR REPLACE INTO hotspots VALUES (?, ?, ?)", row).map(drop)?)
    }
}
