openapi: 3.1.0
info:
  title: Offcut
  version: "1"
  description: The API of `offcut serve`. A request's body is JSON of at most 2 MiB, and unknown fields are refused.
  license: {name: MIT OR Apache-2.0, identifier: MIT OR Apache-2.0}
security: [{bearer: []}, {cookie: []}]

paths:
  /api/server:
    get:
      summary: The version, and the places that connections may name
      responses:
        "200":
          description: The server.
          content:
            application/json:
              schema:
                type: object
                properties:
                  version: {type: string}
                  folders: {type: array, items: {type: string}, description: Relative paths start in the first.}
        default: &failure {$ref: "#/components/responses/Failure"}
  /api/openapi.json:
    get:
      summary: This document
      responses:
        "200": &document {description: The document., content: {application/json: {schema: {type: object}}}}
        default: *failure
  /api/session:
    post:
      summary: Set the cookie that stands for the token
      responses: &done {"204": {description: Done.}, default: *failure}
    delete:
      summary: Clear the cookie
      responses: *done
  /api/demo:
    post:
      summary: Add the sample shop, a destination and a ruleset, if they are missing
      responses:
        "200":
          description: Their ids.
          content:
            application/json:
              schema:
                type: object
                properties: {source: {type: integer}, destination: {type: integer}, ruleset: {type: integer}}
        default: *failure

  /api/connections:
    get:
      summary: List the connections
      responses:
        "200":
          description: Oldest first.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Connection"}}}}
        default: *failure
    post:
      summary: Add a connection
      requestBody: &connectionForm
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ConnectionForm"}}}
      responses:
        "201": &connection
          description: The connection.
          content: {application/json: {schema: {$ref: "#/components/schemas/Connection"}}}
        default: *failure
  /api/connections/test:
    post:
      summary: Test a connection without saving it
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [connection]
              properties:
                id: {type: [integer, "null"], description: The stored connection that it would replace.}
                connection: {$ref: "#/components/schemas/ConnectionForm"}
      responses: &tested
        "200":
          description: It works.
          content: {application/json: {schema: {type: object, properties: {message: {type: string}}}}}
        default: *failure
  /api/connections/{id}:
    parameters: &id [{$ref: "#/components/parameters/id"}]
    get:
      summary: Read a connection
      responses: {"200": *connection, default: *failure}
    put:
      summary: Replace a connection
      requestBody: *connectionForm
      responses: {"200": *connection, default: *failure}
    delete:
      summary: Forget a connection that no schedule uses
      responses: *done
  /api/connections/{id}/test:
    parameters: *id
    post:
      summary: Test a stored connection
      responses: *tested
  /api/connections/{id}/tables:
    parameters: *id
    get:
      summary: List a source's tables and columns
      responses:
        "200":
          description: By name.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Table"}}}}
        default: *failure
  /api/connections/{id}/suggest:
    parameters: *id
    post:
      summary: Propose a ruleset for a source, as `offcut init` does
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, properties: {size: {type: string, default: 10%, examples: [10%, 500MB]}}}
      responses:
        "200":
          description: Commented YAML. Nothing is stored.
          content: {application/json: {schema: {type: object, properties: {config: {type: string}}}}}
        default: *failure

  /api/rulesets:
    get:
      summary: List the rulesets
      responses:
        "200":
          description: Oldest first.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Ruleset"}}}}
        default: *failure
    post:
      summary: Add a ruleset
      requestBody: &rulesetForm
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/RulesetForm"}}}
      responses:
        "201": &ruleset
          description: The ruleset.
          content: {application/json: {schema: {$ref: "#/components/schemas/Ruleset"}}}
        default: *failure
  /api/rulesets/schema:
    get:
      summary: The JSON Schema of a ruleset's text
      responses: {"200": *document, default: *failure}
  /api/rulesets/check:
    post:
      summary: Say what saving a text would store
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [config]
              properties:
                config: {type: string}
                source: {type: [integer, "null"], description: A source to check its names and SQL against.}
      responses:
        "200":
          description: It can be saved.
          content:
            application/json:
              schema:
                type: object
                properties:
                  format: {type: string, examples: [Offcut, Condenser]}
                  config: {type: string}
                  notes: &texts {type: array, items: {type: string}}
                  problem:
                    description: The first line that does not fit the source.
                    oneOf: &maybeProblem [{$ref: "#/components/schemas/Problem"}, {type: "null"}]
        default: *failure
  /api/rulesets/{id}:
    parameters: *id
    get:
      summary: Read a ruleset
      responses: {"200": *ruleset, default: *failure}
    put:
      summary: Replace a ruleset
      requestBody: *rulesetForm
      responses: {"200": *ruleset, default: *failure}
    delete:
      summary: Delete a ruleset that no schedule uses
      responses: *done
  /api/preview:
    post:
      summary: Choose and count rows, as `offcut plan` does
      description: Closing the request stops the work.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [source]
              properties:
                source: {type: integer}
                ruleset: {type: integer}
                config: {type: string, description: Text to use instead of the ruleset's.}
                in_place: {type: boolean, default: false}
      responses:
        "200":
          description: The report.
          content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
        default: *failure

  /api/runs:
    get:
      summary: List runs
      parameters:
        - {name: before, in: query, description: Only runs with a lower id., schema: {type: integer}}
        - {name: limit, in: query, schema: {type: integer, default: 50, maximum: 200}}
      responses:
        "200":
          description: Newest first, without the fields from `stages` on.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Run"}}}}
        default: *failure
    post:
      summary: Start a run
      description: It is refused with 409 while another run writes to one of its destinations.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}
      responses: &started
        "201": &run
          description: The run.
          content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}
        default: *failure
  /api/runs/{id}:
    parameters: *id
    get:
      summary: Read a run, with its progress, log and report
      parameters:
        - {name: wait, in: query, description: Seconds to wait for it to end., schema: {type: integer, maximum: 60}}
      responses: {"200": *run, default: *failure}
    delete:
      summary: Delete a run that has ended, and the dump that it made for download
      responses: *done
  /api/runs/{id}/cancel:
    parameters: *id
    post:
      summary: Ask a run to stop
      responses: {"202": *run, default: *failure}
  /api/runs/{id}/verify:
    parameters: *id
    post:
      summary: Check every link of the databases that a run wrote, as they are now
      responses: {"200": *run, default: *failure}
  /api/runs/{id}/dumps/{index}:
    parameters:
      - {$ref: "#/components/parameters/id"}
      - {name: index, in: path, required: true, description: A place in the run's `dumps`., schema: {type: integer}}
    get:
      summary: Download a dump
      responses:
        "200": {description: The file., content: {application/octet-stream: {}}}
        default: *failure

  /api/schedules:
    get:
      summary: List the schedules
      responses:
        "200":
          description: Oldest first.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Schedule"}}}}
        default: *failure
    post:
      summary: Add a schedule
      requestBody: &scheduleForm
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ScheduleForm"}}}
      responses:
        "201": &schedule
          description: The schedule.
          content: {application/json: {schema: {$ref: "#/components/schemas/Schedule"}}}
        default: *failure
  /api/schedules/times:
    post:
      summary: Explain a cron expression
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [cron, time_zone]
              properties: {cron: {type: string}, time_zone: {type: string}}
      responses:
        "200":
          description: Its meaning, and its next five times.
          content: {application/json: {schema: {type: object, properties: {description: {type: string}, next: *texts}}}}
        default: *failure
  /api/schedules/{id}:
    parameters: *id
    get:
      summary: Read a schedule
      responses: &oneSchedule {"200": *schedule, default: *failure}
    put:
      summary: Replace a schedule
      requestBody: *scheduleForm
      responses: *oneSchedule
    delete:
      summary: Delete a schedule. Its runs stay
      responses: *done
  /api/schedules/{id}/pause:
    parameters: *id
    post: {summary: Pause a schedule, responses: *oneSchedule}
  /api/schedules/{id}/resume:
    parameters: *id
    post: {summary: Resume a schedule, responses: *oneSchedule}
  /api/schedules/{id}/run:
    parameters: *id
    post: {summary: Start a schedule's run now, responses: *started}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    cookie: {type: apiKey, in: cookie, name: offcut_token}
  parameters:
    id: {name: id, in: path, required: true, schema: {type: integer}}
  responses:
    Failure:
      description: >-
        400 the request or the ruleset is wrong; 401 the token is; 403 the Host or the Origin is; 404 no such record;
        409 not as things stand; 410 the dump is gone; 413 too large; 415 not JSON; 422 a database refused or could
        not be reached.
      content:
        application/json:
          schema: {type: object, properties: {error: {$ref: "#/components/schemas/Problem"}}}
  schemas:
    Problem:
      type: object
      properties:
        message: {type: string}
        hint: {type: [string, "null"]}
        place: {type: [string, "null"], description: "A field of the request, or a path in the ruleset."}
        location:
          type: [object, "null"]
          description: In the ruleset's text, counted in characters from 1.
          properties: {line: {type: integer}, column: {type: integer}, end_column: {type: integer}}
    ConnectionForm:
      type: object
      required: [role, url]
      properties:
        name: {type: string, maxLength: 100, description: Needed except in a test.}
        role: {enum: [source, destination], description: It cannot be changed later.}
        url: {type: string, examples: ["postgres://reader@db.example.com/shop", "sqlite:shop.db", dev.sql.gz]}
        password:
          type: [string, "null"]
          writeOnly: true
          description: >-
            Empty for none. If it is left out, the URL's is taken. Failing that, the stored one is kept if the URL
            differs in nothing but its database, and forgotten otherwise.
        shrinkable: {type: boolean, default: false, description: Whether a run may delete rows from this source.}
    Connection:
      type: object
      properties:
        id: {type: integer}
        name: {type: string}
        role: {enum: [source, destination]}
        url: {type: string, description: Without its password.}
        kind: {type: string, examples: [PostgreSQL, MySQL, SQLite, dump, csv, jsonl, parquet]}
        has_password: {type: boolean}
        shrinkable: {type: boolean}
    Table:
      type: object
      properties:
        name: {type: string}
        bare_name: {type: string}
        spelling: {type: string, description: How a ruleset names this table and no other.}
        rows: {type: integer, description: An estimate.}
        columns:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              type: {type: string}
              key: {type: boolean}
              parent: {type: [string, "null"]}
    RulesetForm:
      type: object
      required: [name, config]
      properties:
        name: {type: string, maxLength: 100}
        config:
          type: string
          description: >-
            YAML or JSON of at most 1 MiB, ours or another tool's. It is stored as our YAML, without `from`, `to`,
            `ssh`, `to_ssh` and `secret`.
        source: {type: [integer, "null"], description: The source that it is edited against.}
        secret:
          type: [string, "null"]
          writeOnly: true
          description: The key of its masks. Empty for none. If it is left out, the text's or else the stored one.
        revision: {type: integer, description: "If given and not the stored one, the change is refused with 409."}
    Ruleset:
      type: object
      properties:
        id: {type: integer}
        name: {type: string}
        config: {type: string}
        has_secret: {type: boolean}
        source: {type: [integer, "null"]}
        revision: {type: integer}
        updated_at: &time {type: string, format: date-time}
        notes: {type: array, items: {type: string}, description: "After a save: what was changed in the text."}
    Report:
      type: object
      description: The same as `offcut plan --json` prints.
      additionalProperties: true
      properties:
        tables:
          type: array
          items: {type: object, additionalProperties: true, properties: {name: {type: string}, rows: {type: integer}}}
        links: {type: array, items: {type: object}}
        steps: {type: array, items: {type: object}}
        merges:
          type: array
          description: Only for a merge. For each destination database, the rows inserted, skipped and updated.
          items: {type: object}
        notes: *texts
        seconds: {type: number}
    Order:
      type: object
      required: [ruleset, source]
      properties:
        ruleset: {type: integer}
        revision:
          type: [integer, "null"]
          description: "If given and not the stored one, the run is refused with 409."
        source: {type: integer}
        destinations: {type: array, items: {type: integer}, maxItems: 16}
        download: {type: boolean, default: false, description: Also make a dump to download.}
        in_place: {type: boolean, default: false, description: "Shrink the source, which must be shrinkable."}
        confirm: {type: [string, "null"], description: "With `in_place`, the source's name."}
        if_exists: {enum: [fail, replace, truncate, merge, null], description: "If left out, the ruleset's."}
    Named:
      type: object
      description: A record as it was called at the time.
      properties: {id: {type: integer}, name: {type: string}}
    Run:
      type: object
      properties:
        id: {type: integer}
        status: {enum: [running, succeeded, failed, cancelled]}
        ruleset: {$ref: "#/components/schemas/Named"}
        source: {$ref: "#/components/schemas/Named"}
        destinations: {type: array, items: {$ref: "#/components/schemas/Named"}}
        download: {type: boolean}
        in_place: {type: boolean}
        if_exists: {enum: [fail, replace, truncate, merge]}
        schedule: {type: [integer, "null"]}
        started_at: *time
        finished_at: {type: [string, "null"], format: date-time}
        rows: {type: [integer, "null"]}
        error: {oneOf: *maybeProblem}
        stages:
          type: array
          description: Empty once it has ended.
          items:
            type: object
            properties:
              stage: {type: string}
              done: {type: integer}
              total: {type: [integer, "null"]}
              finished: {type: boolean}
        log: {type: array, items: {type: object, properties: {seconds: {type: number}, text: {type: string}}}}
        dumps:
          type: array
          items: {type: object, properties: {name: {type: string}, bytes: {type: integer}, available: {type: boolean}}}
        config: {type: string, description: The ruleset's text when the run began.}
        report: {oneOf: [{$ref: "#/components/schemas/Report"}, {type: "null"}]}
        verification:
          type: [object, "null"]
          properties:
            at: *time
            databases:
              type: array
              items:
                type: object
                properties:
                  name: {type: string}
                  links: {type: integer}
                  broken:
                    type: array
                    items:
                      type: object
                      properties:
                        {child: {type: string}, columns: *texts, parent: {type: string}, orphans: {type: integer}}
    ScheduleForm:
      type: object
      required: [name, cron, time_zone, run]
      properties:
        name: {type: string, maxLength: 100}
        cron: {type: string, examples: ["30 2 * * MON-FRI", "@daily"]}
        time_zone: {type: string, examples: [Europe/Berlin]}
        paused: {type: boolean, default: false}
        run: {$ref: "#/components/schemas/Order"}
    Schedule:
      type: object
      properties:
        id: {type: integer}
        name: {type: string}
        cron: {type: string}
        time_zone: {type: string}
        paused: {type: boolean}
        run: {$ref: "#/components/schemas/Order"}
        description: {type: string}
        next: {type: array, items: *time, description: "The next five times, or none while it is paused."}
        skipped:
          type: [object, "null"]
          description: Why it started no run when it was last due.
          properties: {at: *time, reason: {type: string}}
        last_run: {oneOf: [{$ref: "#/components/schemas/Run"}, {type: "null"}]}
