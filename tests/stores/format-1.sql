-- A store of format 1, with every kind of row. It must never change.
PRAGMA application_id = 0x76636e79;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE clock (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    timeline_us INTEGER NOT NULL,
    unix_ms INTEGER NOT NULL
);
INSERT INTO "clock" VALUES(1,1798800016000000,1798800016000);
CREATE TABLE history (
    unix_ms INTEGER NOT NULL,
    place TEXT NOT NULL,
    event TEXT NOT NULL,
    value INTEGER
);
INSERT INTO "history" VALUES(1798800000000,'a','occupied',NULL);
INSERT INTO "history" VALUES(1798800000000,'b','available',NULL);
INSERT INTO "history" VALUES(1798800002000,'b','reserved',NULL);
INSERT INTO "history" VALUES(1798800002000,'main','waited',0);
INSERT INTO "history" VALUES(1798800003000,'main','waiting',1);
INSERT INTO "history" VALUES(1798800004000,'main','waiting',2);
INSERT INTO "history" VALUES(1798800007000,'b','occupied',NULL);
INSERT INTO "history" VALUES(1798800009000,'a','exiting',NULL);
INSERT INTO "history" VALUES(1798800009000,'a','available',NULL);
INSERT INTO "history" VALUES(1798800009000,'main','waiting',1);
INSERT INTO "history" VALUES(1798800009000,'a','reserved',NULL);
INSERT INTO "history" VALUES(1798800009000,'main','waited',6000);
INSERT INTO "history" VALUES(1798800014000,'c','offline',NULL);
INSERT INTO "history" VALUES(1798800016000,'c','closed',NULL);
CREATE TABLE period (
    key TEXT NOT NULL,
    station TEXT NOT NULL,
    uid TEXT NOT NULL,
    name TEXT NOT NULL,
    start INTEGER NOT NULL,
    end INTEGER NOT NULL
);
INSERT INTO "period" VALUES('vacancy-clock-1798800001000000','clock','0A0A0A0A','Ann',1798800001,1798800008);
CREATE TABLE state (
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (kind, key)
) WITHOUT ROWID;
INSERT INTO "state" VALUES('answer','clock/0A0A0A0A','{"feedback":{"action":"CHECK_IN","name":"Ann","uid":"0A0A0A0A","tap":3},"until":1798800019000000}');
INSERT INTO "state" VALUES('answer','clock/0A0A0A0A/1','{"feedback":{"action":"CHECK_IN","name":"Ann","uid":"0A0A0A0A","tap":1},"until":1798803601000000}');
INSERT INTO "state" VALUES('answer','clock/0A0A0A0A/2','{"feedback":{"action":"CHECK_OUT","name":"Ann","uid":"0A0A0A0A","tap":2},"until":1798803608000000}');
INSERT INTO "state" VALUES('answer','clock/0A0A0A0A/3','{"feedback":{"action":"CHECK_IN","name":"Ann","uid":"0A0A0A0A","tap":3},"until":1798803614000000}');
INSERT INTO "state" VALUES('closure','c','null');
INSERT INTO "state" VALUES('incident','c/problem','{"place":"c","trouble":"the board is not answering","advice":"","is_over":false}');
INSERT INTO "state" VALUES('loan','clock/0A0A0A0A','{"station":"clock","uid":"0A0A0A0A","name":"Ann","since":1798800014000000}');
INSERT INTO "state" VALUES('logged','a','{"boot":11,"change":4,"missing":null,"latest":["reserved",1798800009000000]}');
INSERT INTO "state" VALUES('logged','b','{"boot":12,"change":3,"missing":null,"latest":["occupied",1798800007000000]}');
INSERT INTO "state" VALUES('logged','c','{"boot":0,"change":0,"missing":null,"latest":["closed",1798800016000000]}');
INSERT INTO "state" VALUES('parcel','1798800008000000','{"id":1798800008000000,"route":{"channel":"timetagger","address":""},"content":{"period":{"key":"vacancy-clock-1798800001000000","station":"clock","uid":"0A0A0A0A","name":"Ann","start":1798800001,"end":1798800008}},"expires":null}');
INSERT INTO "state" VALUES('parcel','1798800010000000','{"id":1798800010000000,"route":{"channel":"mail","address":"ann@example.com","thread":"1@example.com"},"content":{"notice":["ann@example.com",{"notice":{"kind":"preference","room":"b"},"noun":"room","label":"b","is_answer":true}]},"expires":1798800310000000}');
INSERT INTO "state" VALUES('parcel','1798800015000000','{"id":1798800015000000,"route":{"channel":"mail","address":"operator@example.com"},"content":{"alert":{"place":"c","trouble":"the board is not answering","advice":"","is_over":false}},"expires":1798886415000000}');
INSERT INTO "state" VALUES('place','web:a7582005f3a3350faa2e645d','{"claim":{"ticket":1798800003000000,"joined":1798800003000000,"zone":"main","only":null},"route":{"channel":"web","address":"web:a7582005f3a3350faa2e645d"},"hold":{"room":"a","id":1798800009000000,"is_check":false,"since":1798800009000000,"until":1798800189000000,"walk":{"secs":3,"nanos":0},"confirmed":true},"owed_answer":false}');
INSERT INTO "state" VALUES('place','web:d755cafa145eb08f58630025','{"claim":{"ticket":1798800004000000,"joined":1798800004000000,"zone":"main","only":null},"route":{"channel":"web","address":"web:d755cafa145eb08f58630025"},"hold":null,"owed_answer":false}');
INSERT INTO "state" VALUES('preference','ann@example.com','"b"');
INSERT INTO "state" VALUES('recall','cc71937d9d6b56b0c08bb7a9','{"claim":{"ticket":1798800002000000,"joined":1798800002000000,"zone":"main","only":null},"until":1798800182000000,"arrival":{"secs":5,"nanos":0}}');
INSERT INTO "state" VALUES('seen','dbf4d2dc183e512db0d6a508','1798893610000000');
INSERT INTO "state" VALUES('spent','mail','{"499666":2}');
INSERT INTO "state" VALUES('tag','0A0A0A0A','{"name":"Ann","owner":"ann@example.com"}');
CREATE INDEX history_by_time ON history (unix_ms);
CREATE INDEX period_by_time ON period (end);
CREATE TABLE summary (
    start_ms INTEGER NOT NULL,
    end_ms INTEGER PRIMARY KEY,
    json TEXT NOT NULL
);
CREATE TRIGGER late_entry AFTER INSERT ON history BEGIN
    DELETE FROM summary WHERE end_ms > NEW.unix_ms;
END;
COMMIT;
