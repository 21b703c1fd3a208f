CREATE TABLE public.nearkin_changes (
    user_id text NOT NULL,
    item_id text NOT NULL,
    value double precision,
    "time" bigint NOT NULL,
    revision bigint NOT NULL
);
CREATE TABLE public.nearkin_format (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.nearkin_owner (
    model_id text NOT NULL,
    revision bigint NOT NULL
);
CREATE TABLE public.nearkin_requests (
    digest text NOT NULL,
    "time" bigint NOT NULL
);
INSERT INTO public.nearkin_changes VALUES ('a', 'X', 2, 1714521600, 1);
INSERT INTO public.nearkin_changes VALUES ('a', 'Y', NULL, 0, 2);
INSERT INTO public.nearkin_changes VALUES ('gone@example.com', '', NULL, 0, 4);
INSERT INTO public.nearkin_changes VALUES ('back', '', NULL, 0, 5);
INSERT INTO public.nearkin_changes VALUES ('back', 'Z', 4, 1714521600, 6);
INSERT INTO public.nearkin_changes VALUES ('', 'Z', 1, 0, 7);
INSERT INTO public.nearkin_changes VALUES ('', 'Y', 0, 0, 8);
INSERT INTO public.nearkin_changes VALUES ('', 'X', 0, 0, 8);
INSERT INTO public.nearkin_changes VALUES ('b', 'new', 5, 1714521600, 9);
INSERT INTO public.nearkin_format VALUES ('1');
INSERT INTO public.nearkin_owner VALUES ('1faf02e84ddf4f0daa6036936082bde6', 9);
INSERT INTO public.nearkin_requests VALUES ('95c5c4a616bfc8ecb7a35acd139cc4a274789f2823e6ca6fbc6c0ae8fbe975f7', 1798898910);
INSERT INTO public.nearkin_requests VALUES ('c2513b065f0da0eb667c9a7c18e33f8c2ce115cb289d73bdc5c7ed620beb48fd', 1798898910);
INSERT INTO public.nearkin_requests VALUES ('42088bb4345bd27e1b27a05a5246f3dbb2599586aa01ba51d1a454d0608fa075', 1798898910);
INSERT INTO public.nearkin_requests VALUES ('694be09c5d05456ff963552946899b3325fed0c1a15a1ce83629729f735f9e3b', 1798898910);
INSERT INTO public.nearkin_requests VALUES ('19fa66b2f214cd43e7547bf1ec1d98ab161be572781425de276e3859fd6a18a5', 1798898910);
INSERT INTO public.nearkin_requests VALUES ('97f62e01a5d0a5564f3507f8c76999418201083ab489deefa4ebc864d88c91aa', 1798898910);
INSERT INTO public.nearkin_requests VALUES ('5128c2a14738f617ed8f2c1fab36276f6e2f5a6ac8b3829c761f077fd43d8863', 1798898910);
INSERT INTO public.nearkin_requests VALUES ('dcdb267a68e094cd0b66a6502e31b54f0e7f827b40e8ab2b2208c201b5374dc3', 1798898911);
INSERT INTO public.nearkin_requests VALUES ('42e69b9d2e06327372f2712c2f100e2365e5dc7b374c65c1965cb5eda5a3586e', 1798898911);
ALTER TABLE ONLY public.nearkin_changes
    ADD CONSTRAINT nearkin_changes_pkey PRIMARY KEY (user_id, item_id);
ALTER TABLE ONLY public.nearkin_format
    ADD CONSTRAINT nearkin_format_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.nearkin_owner
    ADD CONSTRAINT nearkin_owner_pkey PRIMARY KEY (model_id);
ALTER TABLE ONLY public.nearkin_requests
    ADD CONSTRAINT nearkin_requests_pkey PRIMARY KEY (digest);
CREATE INDEX ix_nearkin_changes_revision ON public.nearkin_changes USING btree (revision);
CREATE INDEX ix_nearkin_requests_time ON public.nearkin_requests USING btree ("time");
